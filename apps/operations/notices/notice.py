from typing import Any

from django.conf import settings
from msgspec import Struct

from apps.operations.wording import one_line
from apps.projects.models import Project


class Notice(Struct, frozen=True):
    """Plain text throughout. Each kind of channel escapes it in its own way."""

    kind: str
    title: str
    lines: list[str]
    path: str
    incident_id: int | None = None
    facts: dict[str, Any] = {}

    @property
    def url(self) -> str | None:
        return settings.TURNLIGHT_PUBLIC_URL + self.path if settings.TURNLIGHT_PUBLIC_URL else None

    @property
    def paragraphs(self) -> list[str]:
        return [*self.lines, self.url] if self.url else self.lines

    def heading(self, project: Project) -> str:
        return f"[{one_line(project.name)}] {self.title}"


class Undelivered(Exception):
    """The message is shown to users, so it has nothing of a webhook's URL but the host."""

    def __init__(self, message: str, *, may_pass: bool = False) -> None:
        super().__init__(message)
        self.may_pass = may_pass

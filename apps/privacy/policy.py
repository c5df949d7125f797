"""A project's choices: whether text is masked for its model, and how long conversations are kept."""

from typing import NamedTuple

from django.db import transaction

from apps.conversations.barring import cutoff_of
from apps.conversations.models import Gate
from apps.core.errors import Conflict
from apps.llm.models import ModelSettings
from apps.llm.services import settings_of
from apps.privacy.extent import Extent, extent_of
from apps.privacy.purging.passes import request_purge
from apps.privacy.purging.sessions import expired_sessions
from apps.projects import audit
from apps.projects.models import Project
from apps.projects.services import lock_project

MAX_RETENTION_DAYS = 3_650


class Policy(NamedTuple):
    masking: bool
    retention_days: int | None


class WouldDelete(Conflict):
    code = "confirmation_required"

    def __init__(self, extent: Extent) -> None:
        super().__init__(
            f"That retention deletes data for good: {extent.sessions:,} sessions with {extent.messages:,} messages, "
            "and any older records. Send confirm: true to go ahead."
        )
        self.extent = extent


def policy_of(project: Project) -> Policy:
    days = Gate.objects.filter(project=project).values_list("retention_days", flat=True).first()
    return Policy(settings_of(project).masking, days)


def preview_retention(project: Project, days: int) -> Extent:
    return extent_of(expired_sessions(project.pk, cutoff_of(days)))


@transaction.atomic
def set_masking(project: Project, masking: bool) -> None:
    lock_project(project.pk)
    if masking != policy_of(project).masking:
        ModelSettings.objects.update_or_create(project=project, defaults={"masking": masking})
        audit.record(project.pk, "masking.turned_on" if masking else "masking.turned_off")


def set_retention(project: Project, days: int | None, *, confirm: bool = False) -> None:
    """None keeps everything. Raises `WouldDelete` for a shorter time than before, unless that is confirmed."""
    before = policy_of(project).retention_days
    if days == before:
        return
    if days and not confirm and (before is None or days < before):
        raise WouldDelete(preview_retention(project, days))
    with transaction.atomic():
        lock_project(project.pk)
        Gate.objects.update_or_create(project=project, defaults={"retention_days": days})
        audit.record(project.pk, "retention.changed", days=days, before=before)
        request_purge(project.pk)

"""The list's state, as its URL holds it."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from apps.conversations.models import Learning
from apps.core.serializers import flatten_errors, validated
from apps.evaluation.figures.tally import BIN_LABELS
from apps.evaluation.ledger import State
from apps.evaluation.models import FailureType, JudgeVersion
from apps.evaluation.sessions.filters import Filters, PositionField, SessionFilters
from apps.portal import formats
from apps.projects.models import Project

VERDICTS = {"success": "Success", "failure": "Failure", "any": "Any verdict"}
PAGING = ("cursor", "before")


class ListQuery(SessionFilters):
    cursor = PositionField(required=False)
    before = PositionField(required=False)


class Chip(NamedTuple):
    name: str
    value: str
    query: str
    """That of the list without it."""


class Address:
    """Parameters that cannot be read are left out, and named in `problems`."""

    def __init__(self, parameters: QueryDict) -> None:
        self.problems: dict[str, str] = {}
        readable = parameters.copy()
        while True:
            try:
                self.filters: Filters = validated(ListQuery, readable)
                break
            except ValidationError as error:
                for path, messages in flatten_errors(error.detail).items():
                    self.problems[name := path.partition(".")[0]] = messages[0]
                    readable.pop(name, None)
        self.paging = {name: self.filters.pop(name) for name in PAGING if name in self.filters}

    def query(self, **changes: Any) -> str:
        """Of the first page, with these parameters changed; None removes one."""
        return urlencode(list(_pairs(self.filters | changes)))

    @property
    def page_query(self) -> str:
        return self.query(**self.paging)

    def hidden_fields(self, *, without: tuple[str, ...]) -> list[tuple[str, str]]:
        return [(name, value) for name, value in _pairs(self.filters) if name not in without]

    def chips(self, project: Project) -> list[Chip]:
        chips = []
        first, last = self.filters.get("from"), self.filters.get("to")
        if first or last:
            name = "Dates" if first and last else "From" if first else "Until"
            days = formats.days(first, last) if first and last else formats.day(first or last)
            chips.append(Chip(name, f"{days} UTC", self.query(**{"from": None, "to": None})))
        for name, value in self.filters.items():
            if name == "source":
                chips += [Chip("Source", one, self.query(source=[s for s in value if s != one])) for one in value]
            elif name not in ("from", "to", "q"):
                chips.append(Chip(*_describe(project, name, value), self.query(**{name: None})))
        return chips


def failure_label(kind: str) -> str:
    return str(FailureType(kind).label) if kind in FailureType.values else formats.words(kind)


def _describe(project: Project, name: str, value: Any) -> tuple[str, str]:
    match name:
        case "verdict":
            return "Verdict", VERDICTS[value]
        case "failure_type":
            return "Failure", failure_label(value)
        case "without_failure_type":
            return "Leaving out", failure_label(value)
        case "has_turns":
            return "Turns to resolve", "Known" if value else "Unknown"
        case "escalated" | "holdout" | "unfinished":
            return name.title(), "Yes" if value else "No"
        case "corrections":
            return "Corrections", BIN_LABELS[value]
        case "state":
            return "State", str(State(value).label)
        case "learning" | "without_learning":
            return formats.words(name), str(Learning.objects.filter(project=project, pk=value).first() or "Unknown")
        case "theme":
            return "Theme", str(project.themes.filter(pk=value).first() or "Unknown")
        case "judge":
            return "Judged by", str(JudgeVersion.objects.filter(project=project, pk=value).first() or "Unknown")
    return formats.words(name.removesuffix("_id")), value


def _pairs(filters: Filters) -> Iterator[tuple[str, str]]:
    for name, value in filters.items():
        for one in value if isinstance(value, list) else () if value is None else [value]:
            yield name, str(int(one) if isinstance(one, bool) else one)

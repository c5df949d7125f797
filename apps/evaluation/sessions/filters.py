"""The query parameters that choose sessions, for the portal's list, its exports and the API alike."""

import math
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef
from rest_framework import serializers

from apps.conversations.models import Score, SessionQuerySet
from apps.conversations.turns import MAX_ID_LENGTH
from apps.core.hashing import hash64
from apps.core.times import DAY
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import LAST_BIN
from apps.evaluation.ledger import State
from apps.projects.models import Project
from apps.search.finding import MAX_QUERY_LENGTH

NO_LABEL = "(none)"
"""Stands for the empty source or version, since an empty parameter is no filter."""

LARGEST_ID = 2**63 - 1

Filters = dict[str, Any]
"""Validated parameters. One that was absent or empty is left out."""

OF_VERDICT = (
    "verdict",
    "failure_type",
    "without_failure_type",
    "has_turns",
    "escalated",
    "corrections",
    "judge",
    "theme",
)
OF_FIGURES = (*OF_VERDICT, "learning", "without_learning", "state", "unfinished", "holdout")
_HASHED = {"session_id": "session_hash", "user_id": "user_hash"}


class Position(NamedTuple):
    """A place in the order of sessions."""

    dated_at: float
    pk: int

    def __str__(self) -> str:
        return f"{self.dated_at!r}_{self.pk}"


class PositionField(serializers.CharField):
    def to_internal_value(self, data: Any) -> Any:
        dated_at, _, pk = data.partition("_")
        try:
            position = Position(float(dated_at), int(pk))
            if math.isfinite(position.dated_at) and 0 <= position.pk <= LARGEST_ID:
                return position
        except ValueError:
            pass
        raise serializers.ValidationError("This is not a cursor of this list.")


def _text(help_text: str = "") -> serializers.CharField:
    return serializers.CharField(required=False, trim_whitespace=False, max_length=MAX_ID_LENGTH, help_text=help_text)


def _id(help_text: str) -> serializers.IntegerField:
    return serializers.IntegerField(required=False, min_value=1, max_value=LARGEST_ID, help_text=help_text)


class SessionFilters(serializers.Serializer):
    q = serializers.CharField(required=False, max_length=MAX_QUERY_LENGTH, help_text="Words that must all occur.")
    to = serializers.DateField(required=False, help_text="The last UTC day.")
    source = serializers.ListField(  # type: ignore[assignment]
        child=_text(), required=False, max_length=100, help_text=f"Any of these; `{NO_LABEL}` is the empty source."
    )
    version = _text(f"The agent version; `{NO_LABEL}` is the empty one.")
    verdict = serializers.ChoiceField(("success", "failure", "any"), required=False)
    failure_type = _text()
    without_failure_type = _text("Has a verdict that is not a failure of this type.")
    has_turns = serializers.BooleanField(required=False, help_text="Its verdict has turns to resolution.")
    escalated = serializers.BooleanField(required=False)
    corrections = serializers.IntegerField(
        required=False, min_value=0, max_value=LAST_BIN, help_text=f"{LAST_BIN} means {LAST_BIN} or more."
    )
    learning = _id("The `id` of a learning in a session's messages.")
    without_learning = _id("The `id` of a learning that is in none of them.")
    judge = _id("The `judge_id` of a verdict.")
    theme = _id("A `theme` of `GET /api/insights/themes`.")
    state = serializers.ChoiceField(State.choices, required=False)
    unfinished = serializers.BooleanField(required=False, help_text="The judge gave up on its learnings or tags.")
    holdout = serializers.BooleanField(required=False, help_text="A filter on the verdict implies false.")
    score = _text("Has a provider's score of this name.")
    user_id = _text()
    session_id = _text()

    def get_fields(self) -> dict[str, serializers.Field]:
        first_day = serializers.DateField(required=False, help_text="The first UTC day.")
        return {"from": first_day, **super().get_fields()}

    def to_internal_value(self, data: Any) -> Filters:
        given: Filters = {}
        for name in map(str, self.fields):
            if values := [value for value in data.getlist(name) if value]:
                given[name] = values if name == "source" else values[-1]
        if not given.get("q", "").strip():
            given.pop("q", None)
        filters = super().to_internal_value(given)
        if filters.get("from", date.min) > filters.get("to", date.max):
            raise serializers.ValidationError({"to": ["The last day is before the first."]})
        return filters


class StrictSessionFilters(SessionFilters):
    """For the API, where a misspelt filter would otherwise give every session and look like an answer."""

    def to_internal_value(self, data: Any) -> Filters:
        if unknown := sorted(data.keys() - self.fields.keys()):
            raise serializers.ValidationError({name: ["Unknown parameter."] for name in unknown[:20]})
        return super().to_internal_value(data)


def scope_of(project: Project, filters: Filters) -> Scope:
    return Scope(
        project,
        start=midnight(filters["from"]) if "from" in filters else None,
        end=midnight(filters["to"]) + DAY if "to" in filters else None,
        sources={from_label(source) for source in filters["source"]} if "source" in filters else None,
        version=from_label(filters["version"]) if "version" in filters else None,
    )


def filtered(scope: Scope, filters: Filters) -> SessionQuerySet:
    """Applies all but `q`."""
    sessions = scope.find(**{name: filters[name] for name in OF_FIGURES if name in filters})
    sessions = sessions.filter(**identity_of(filters))
    if "score" in filters:
        sessions = sessions.filter(Exists(Score.objects.filter(turn__session=OuterRef("pk"), name=filters["score"])))
    return sessions


def identity_of(filters: Filters) -> dict[str, int]:
    return {column: hash64(filters[name]) for name, column in _HASHED.items() if name in filters}


def midnight(day: date) -> int:
    return (day - date(1970, 1, 1)).days * DAY


def to_label(value: str) -> str:
    return value or NO_LABEL


def from_label(label: str) -> str:
    return "" if label == NO_LABEL else label

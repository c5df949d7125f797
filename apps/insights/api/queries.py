"""The query parameters of the routes, which the portal's page shares. They choose sessions as the list's do."""

import time
from dataclasses import replace
from typing import Any

from rest_framework import serializers

from apps.core.times import DAY, LATEST_TIME, day_of, to_datetime
from apps.evaluation.figures.scope import Scope
from apps.evaluation.sessions.filters import Filters, StrictSessionFilters, scope_of
from apps.projects.models import Project

WEEK_DAYS = 7
MONTH_DAYS = 30

_SIDE = ("from", "to", "version")


class DaysQuery(StrictSessionFilters):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {name: field for name, field in super().get_fields().items() if name in (*_SIDE, "source")}

    def to_internal_value(self, data: Any) -> Filters:
        filters = super().to_internal_value(data)
        for name, day in filters.items():
            if name.endswith(("from", "to")) and not to_datetime(0).date() <= day < to_datetime(LATEST_TIME).date():
                raise serializers.ValidationError({name: ["Give a date from 1970 to 9998."]})
        return filters


class ComparisonQuery(DaysQuery):
    def get_fields(self) -> dict[str, serializers.Field]:
        fields, others = super().get_fields(), super().get_fields()
        others["from"].help_text = others["to"].help_text = "Give both or neither. By default, the days just before."
        others["version"].help_text = "Compares this version with `version`, by default over the same days."
        return fields | {f"before_{name}": others[name] for name in _SIDE}

    def validate(self, filters: Filters) -> Filters:
        for given, needed in (
            ("before_from", "before_to"),
            ("before_to", "before_from"),
            ("before_version", "version"),
        ):
            if given in filters and needed not in filters:
                raise serializers.ValidationError({needed: [f"This is needed together with {given}."]})
        if "before_from" in filters and filters["before_from"] > filters["before_to"]:
            raise serializers.ValidationError({"before_to": ["The last day is before the first."]})
        return filters


def days_scope(project: Project, filters: Filters, *, days: int = MONTH_DAYS) -> Scope:
    """Without dates, that many days up to today."""
    scope = scope_of(project, filters)
    end = scope.end or max(day_of(time.time()) * DAY, scope.start or 0) + DAY
    return replace(scope, start=max(0, end - days * DAY) if scope.start is None else scope.start, end=end)


def compared_scopes(project: Project, filters: Filters) -> tuple[Scope, Scope]:
    by_version = "before_version" in filters
    after = days_scope(project, filters, days=MONTH_DAYS if by_version else WEEK_DAYS)
    own = {name: filters[f"before_{name}"] for name in _SIDE if f"before_{name}" in filters}
    before = scope_of(project, filters | own)
    if "from" in own:
        return before, after
    start, end = after.start or 0, after.end or 0
    start, end = (start, end) if by_version else (max(0, 2 * start - end), start)
    return replace(before, start=start, end=end), after

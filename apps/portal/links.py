"""Links from a figure to the sessions behind it."""

from typing import Any
from urllib.parse import urlencode

from apps.core.times import to_datetime
from apps.evaluation.figures.scope import Scope

NO_LABEL = "(none)"
"""Stands for the empty source or version in a URL, where an empty value means "all"."""


def to_label(value: str) -> str:
    return value or NO_LABEL


def from_label(label: str) -> str:
    return "" if label == NO_LABEL else label


def scope_query(scope: Scope, **filters: Any) -> str:
    """The query string of a scope of whole UTC days. `filters` are named like the arguments of `Scope.find`."""
    assert scope.start is not None and scope.end is not None
    query = {
        "from": to_datetime(scope.start).date(),
        "to": to_datetime(scope.end - 1).date(),
        "source": sorted(map(to_label, scope.sources or ())),
        "version": () if scope.version is None else to_label(scope.version),
    }
    return urlencode(query | filters, doseq=True)

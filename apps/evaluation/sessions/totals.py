"""The length of a list, where the rollups have it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import Figures
from apps.evaluation.sessions.filters import OF_FIGURES, OF_VERDICT, Filters

_BEYOND_ANY_DATE = 1e13
_NOT_IN_ROLLUPS = ("q", "score", "user_id", "session_id")


def _either(name: str) -> Callable[[Figures, bool], int]:
    return lambda figures, wanted: figures.count(name) if wanted else figures.n - figures.count(name)


_OF_VERDICT: dict[str, Callable[[Figures, Any], int]] = {
    "verdict": lambda figures, kind: figures.n if kind == "any" else _either("successes")(figures, kind == "success"),
    "failure_type": lambda figures, kind: figures.count(f"failure:{kind}"),
    "without_failure_type": lambda figures, kind: figures.n - figures.count(f"failure:{kind}"),
    "has_turns": _either("with_turns"),
    "escalated": _either("escalated"),
    "corrections": lambda figures, place: figures.histogram[place],
    "judge": lambda figures, pk: figures.count(f"judge:{pk}"),
}


def rolled_up_total(scope: Scope, filters: Filters) -> int | None:
    """The rollups know any dates, sources and version with one more condition, but no two conditions together."""
    asked = {name: filters[name] for name in (*OF_FIGURES, *_NOT_IN_ROLLUPS) if name in filters}
    holdout = asked.pop("holdout", None)
    if asked.get("verdict") == "any" and len(asked.keys() & OF_VERDICT) > 1:
        del asked["verdict"]
    if len(asked) > 1 or asked.keys() - _OF_VERDICT.keys() - ({"state"} if holdout is None else set()):
        return None
    start = -_BEYOND_ANY_DATE if scope.start is None else scope.start
    overview = Overview(replace(scope, start=start, end=_BEYOND_ANY_DATE if scope.end is None else scope.end))
    figures = overview.holdout if holdout else overview.figures
    if "state" in asked:
        return overview.coverage.states[asked["state"]]
    if not asked:
        return overview.coverage.total if holdout is None else figures.count("sessions")
    [(name, value)] = asked.items()
    return _OF_VERDICT[name](figures, value)

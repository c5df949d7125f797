"""Served replies against their shadows, under the pinned prompt version, dated by their turn."""

from collections import Counter, defaultdict

from django.db.models import Count, QuerySet
from msgspec import Struct

from apps.core.times import DAY, day_of
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import Estimate, rate
from apps.evaluation.models import ShadowComparison


class Contest(Struct, frozen=True):
    """Wins are the served reply's."""

    wins: int = 0
    losses: int = 0
    ties: int = 0

    @property
    def n(self) -> int:
        return self.wins + self.losses + self.ties

    @property
    def win_rate(self) -> Estimate:
        return rate(self.wins, self.n)


class ShadowTrend(Struct, frozen=True):
    prompt_version: str
    total: Contest = Contest()
    daily: dict[int, Contest] = {}
    """By the day's first second, ascending. Days without a verdict are absent."""

    unjudged: int = 0
    """Comparisons that are waiting for the judge, or on which it failed."""

    failed: int = 0
    """Those of them on which it gave up."""


def comparisons(scope: Scope) -> QuerySet[ShadowComparison]:
    """The judged comparisons, newest first. Filter by `lean=Lean.SHADOW_IS_BETTER` for the clear disagreements."""
    return _all_comparisons(scope).filter(lean__isnull=False).order_by("-day", "-message_at", "-id")


def shadow_trend(scope: Scope) -> ShadowTrend:
    by_day: defaultdict[int, Counter[str]] = defaultdict(Counter)
    unjudged = 0
    for day, lean, n in _all_comparisons(scope).values_list("day", "lean").annotate(n=Count("*")):
        if lean is None:
            unjudged += n
        else:
            by_day[day]["wins" if lean > 0 else "losses" if lean < 0 else "ties"] += n
    daily = {day * DAY: Contest(**by_day[day]) for day in sorted(by_day)}
    total = Contest(**sum(by_day.values(), Counter[str]()))
    failed = unjudged and _all_comparisons(scope).filter(lean=None, pending=False).count()
    return ShadowTrend(scope.settings.shadow_prompt_version, total, daily, unjudged, failed)


def _all_comparisons(scope: Scope) -> QuerySet[ShadowComparison]:
    days = {"day__gte": scope.start, "day__lte": scope.end}
    return ShadowComparison.objects.filter(
        scope.period("message_at"),
        scope.labels("session__"),
        project=scope.project,
        prompt_version=scope.settings.shadow_prompt_version,
        **{name: day_of(moment) for name, moment in days.items() if moment is not None},
    )

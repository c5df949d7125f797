"""The sessions that a draw chooses from."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

import msgspec

from apps.conversations.models import SessionQuerySet
from apps.core.times import DAY, day_of
from apps.evaluation.figures.days import Cell, Day
from apps.evaluation.figures.rollups import read_days
from apps.evaluation.figures.scope import Scope
from apps.reviews.sampling import Stratum

_Key = tuple[float, float, frozenset[str] | None, str | None]


class Pool:
    """A scope's sessions apart from holdouts, counted from the rollups. The scope has a start and an end.

    They are the sessions with a verdict, as in the dashboard's rate. Where no model judges and most sessions have no
    reported outcome either, they are all sessions.
    """

    def __init__(self, scope: Scope, days: Mapping[int, Day] | None = None) -> None:
        assert scope.start is not None and scope.end is not None
        self.scope, self.start, self.end = scope, scope.start, scope.end
        if days is None:
            days = read_days(scope.project.pk, self.start, self.end, rules=False)
        is_counted = cache(lambda cell: counts_in(scope, cell))
        self._cells = [
            (number, cell, tally)
            for number, day in days.items()
            for cell, tally in day.tallies.items()
            if is_counted(cell)
        ]
        self.by_day: dict[Stratum, Counter[int]] = {stratum: Counter() for stratum in Stratum}
        by_a_model = 0.0
        for number, _, tally in self._cells:
            judged, successes = int(tally.get("n", 0)), int(tally.get("successes", 0))
            self.by_day[Stratum.SUCCESS][number] += successes
            self.by_day[Stratum.FAILURE][number] += judged - successes
            self.by_day[Stratum.UNJUDGED][number] += int(tally["sessions"]) - judged
            by_a_model += tally.get("origin:judge", 0)
        self.sizes = {stratum: counts.total() for stratum, counts in self.by_day.items()}
        if by_a_model or 2 * self.sizes[Stratum.UNJUDGED] < sum(self.sizes.values()):
            del self.by_day[Stratum.UNJUDGED], self.sizes[Stratum.UNJUDGED]
        self.total = sum(self.sizes.values())

    @property
    def key(self) -> str:
        """What a label keeps of its pool."""
        sources = None if self.scope.sources is None else sorted(self.scope.sources)
        return msgspec.json.encode([float(self.start), float(self.end), sources, self.scope.version]).decode()

    def sessions(self, stratum: Stratum, day: int) -> SessionQuerySet:
        start, end = max(self.start, day * DAY), min(self.end, (day + 1) * DAY)
        one_day = self.scope.but(start=start, end=end)
        if stratum == Stratum.UNJUDGED:
            return one_day.find(holdout=False).filter(has_outcome=False)
        return one_day.find(verdict="success" if stratum == Stratum.SUCCESS else "failure")

    def reached_by(self, draws: Iterable[tuple[str, float]]) -> int:
        """How many of these sessions lie in the filters and dates of any draw, given as a pool's key and a time."""
        spans: dict[Scope, set[range]] = {}
        for key, drawn_at in draws:
            start, end, sources, version = msgspec.json.decode(key, type=_Key)
            undated = self.scope.but(start=None, end=None, sources=sources, version=version)
            spans.setdefault(undated, set()).add(range(day_of(start), day_of(min(end - 1, drawn_at)) + 1))
        numbers = {number for number, _, _ in self._cells}
        reach = [(scope, {day for day in numbers if any(day in span for span in its)}) for scope, its in spans.items()]
        days_of = cache(lambda cell: set().union(*(days for scope, days in reach if counts_in(scope, cell))))
        counted = "sessions" if Stratum.UNJUDGED in self.sizes else "n"
        return sum(int(tally.get(counted, 0)) for number, cell, tally in self._cells if number in days_of(cell))


def scope_of_key(key: str, like: Scope) -> Scope:
    start, end, sources, version = msgspec.json.decode(key, type=_Key)
    return like.but(start=start, end=end, sources=sources, version=version)


def counts_in(scope: Scope, cell: Cell) -> bool:
    return scope.includes(cell) and not scope.is_holdout(cell.source, cell.holdout)

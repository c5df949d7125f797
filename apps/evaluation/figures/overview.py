"""Everything that the dashboard and the overview route show, from rollups."""

import copy
import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache, cached_property
from typing import Any, Literal

from apps.core.times import DAY, day_of
from apps.evaluation.figures.coverage import Coverage, coverage
from apps.evaluation.figures.days import Cell, Day
from apps.evaluation.figures.lift import sum_terms
from apps.evaluation.figures.periods import STEP_DAYS, WEEK, Bucket, Mark, Period, Step, Tile, bucket_of
from apps.evaluation.figures.rollups import read_days
from apps.evaluation.figures.rules import NetRule, Rule, best_by_net, describe_rules
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.shadows import ShadowTrend, shadow_trend
from apps.evaluation.figures.statistics import Change, change
from apps.evaluation.figures.stretch import Stretch
from apps.evaluation.figures.tally import Figures, Tally
from apps.evaluation.models import JudgeVersion

TILES = ("success", "behavior_success", "corrections", "turns", "escalation")
FULL_HOLDOUT_DAYS = 14
FULL_HOLDOUT_SESSIONS = 500
MAX_GAPS = 1_000
MARK_LOOKBACK = 28 * DAY


class Overview:
    """The figures of a `Scope` that has a start and an end. Each attribute is worked out when first read.

        overview = Overview(Scope(project, start, end, sources=["web"]), bucket="week")
        overview.figures.success         # Estimate(value=0.82, low=0.69, high=0.90, n=50, total=41)
        overview.tiles["turns"].change   # Change(value=-0.4, low=-0.7, high=-0.1, is_clear=True), or None
        overview.scope.find(verdict="failure")

    Rates run from 0 to 1, and what is unknown is None. Holdout sessions are only in `holdout`, `Bucket.holdout` and
    `coverage`. Tiles compare `current`, the window's last seven days, with `baseline`, the seven days before that.
    """

    def __init__(self, scope: Scope, *, bucket: Step = "day", current_start: float | None = None) -> None:
        assert scope.start is not None and scope.end is not None
        self.scope, self.bucket, self.start, self.end = scope, bucket, scope.start, scope.end
        self._current_start = max(self.start, self.end - WEEK if current_start is None else current_start)
        self._window = Stretch(read_days(scope.project.pk, self.start, self.end, rules=True))
        self._periods: dict[tuple[float, float], Stretch] = {}

    def of_sources(self, sources: Collection[str]) -> Overview:
        """The same overview for other sources, without reading the days again: for source sets side by side."""
        other = copy.copy(self)
        for name, attribute in vars(Overview).items():
            if isinstance(attribute, cached_property):
                vars(other).pop(name, None)
        other.scope = self.scope.but(sources=frozenset(sources))
        return other

    @property
    def days(self) -> Mapping[int, Day]:
        """The window's counts, before any filter."""
        return self._window.days

    @cached_property
    def figures(self) -> Figures:
        """Of the whole window: the hero's rate, the failure types, and how many outcomes have each origin."""
        return self._sum(self._window)

    @cached_property
    def holdout(self) -> Figures:
        return self._sum(self._window, holdout=True)

    @cached_property
    def holdout_change(self) -> Change | None:
        """Regular success minus holdout success."""
        return change(self.figures.success, self.holdout.success)

    @cached_property
    def state(self) -> Literal["empty", "shadow_off", "early", "full"]:
        if not self.holdout.n:
            return "shadow_off" if self.figures.n else "empty"
        days = [day for day, _, tally in self._rows(self._window, holdout=True) if tally.get("n")]
        enough = self.holdout.n >= FULL_HOLDOUT_SESSIONS and max(days) - min(days) + 1 >= FULL_HOLDOUT_DAYS
        return "full" if enough else "early"

    @cached_property
    def buckets(self) -> list[Bucket]:
        """Every bucket of the window, ascending. One with `figures.n == 0` is a gap."""
        return self.series(self.bucket)

    def series(self, step: Step, *, gaps: bool = True) -> list[Bucket]:
        """A window of more than `MAX_GAPS` buckets has only those with sessions."""
        regular, holdout = (self._by_bucket(step, holdout=held) for held in (False, True))
        every = range(bucket_of(day_of(self.start), step), math.ceil(self.end / DAY), STEP_DAYS[step])
        buckets, now, nothing = [], time.time(), Figures()
        for day in every if gaps and len(every) <= MAX_GAPS else sorted(regular.keys() | holdout.keys()):
            first, after = day * DAY, (day + STEP_DAYS[step]) * DAY
            start, end = max(first, self.start), min(after, self.end)
            partial = start > first or min(end, now) < after
            buckets.append(Bucket(first, start, end, partial, regular.get(day, nothing), holdout.get(day, nothing)))
        return buckets

    @cached_property
    def current(self) -> Period:
        return self.period(self._current_start, self.end)

    @cached_property
    def baseline(self) -> Period:
        return self.period(max(0, self._current_start - WEEK), self._current_start)

    def period(self, start: float, end: float) -> Period:
        """The figures of any other stretch of time, for the same sources and version."""
        return Period(start, end, self._sum(self._stretch(start, end)))

    def rows(self, period: Scope) -> list[tuple[int, Cell, Tally]]:
        """The counts behind `period`, by cell and day. Only its start and end may differ from this scope's."""
        return list(self._rows(self._stretch(period.start or 0, period.end or 0)))

    @cached_property
    def tiles(self) -> dict[str, Tile]:
        """By the names in `TILES`. The histograms are `current.figures.histogram` and the baseline's."""
        now, before = self.current.figures, self.baseline.figures
        return {name: Tile(getattr(now, name), getattr(before, name)) for name in TILES}

    @cached_property
    def scorers(self) -> dict[str, Tile]:
        """The imported scorers that have scores in the current period, by name."""
        before, unknown = self.baseline.figures.scores, Figures().success
        return {name: Tile(now, before.get(name, unknown)) for name, now in self.current.figures.scores.items()}

    @cached_property
    def by_source(self) -> dict[str, Figures]:
        """Over the whole window, most outcomes first."""
        return self._by(lambda cell: cell.source)

    @cached_property
    def by_version(self) -> dict[str, Figures]:
        return self._by(lambda cell: cell.version)

    @cached_property
    def sources(self) -> list[str]:
        """Of all the window's sessions, whatever the scope's source and version: the choices for a filter."""
        return sorted({cell.source for cell in self._window.cells})

    @cached_property
    def versions(self) -> list[str]:
        return sorted({cell.version for cell in self._window.cells})

    @cached_property
    def evaluated_sources(self) -> dict[str, int]:
        """How many outcomes each source has, holdouts included; by name."""
        counts: defaultdict[str, int] = defaultdict(int)
        for cell in self._cells(self._window, holdout=None):
            counts[cell.source] += int(self._window.total(cell).get("n", 0))
        return {source: n for source, n in sorted(counts.items()) if n}

    @cached_property
    def rules(self) -> list[Rule]:
        """Every learning that an evaluated session used: most helpful first, most harmful last of those with a lift."""
        strata = (terms for _, day, cells in self._regular_cells() for terms in day.terms(cells))
        return describe_rules(sum_terms(strata), self.figures)

    def rules_by_net(self, limit: int) -> list[NetRule]:
        return best_by_net((uses for _, day, cells in self._regular_cells() for uses in day.uses(cells)), limit)

    def rule_series(self, learning: int) -> dict[int, tuple[int, int]]:
        """For one learning's trend: successes and sessions with it, by `Bucket.ts`. Unused buckets are absent."""
        series: dict[int, tuple[int, int]] = {}
        for number, day, cells in self._regular_cells():
            for row in filter(None, (uses.get(learning) for uses in day.uses(cells))):
                successes, n = series.get(ts := bucket_of(number, self.bucket) * DAY, (0, 0))
                series[ts] = (successes + int(row[1]), n + int(row[0]))
        return series

    @cached_property
    def shadow(self) -> ShadowTrend:
        return shadow_trend(self.scope)

    @cached_property
    def coverage(self) -> Coverage:
        return coverage(self.scope, self.figures + self.holdout)

    @cached_property
    def judges(self) -> dict[JudgeVersion, int]:
        """The judge versions behind the window's verdicts, oldest first. More than one means that they are mixed."""
        counts = self.figures.judges
        return {judge: counts[judge.pk] for judge in JudgeVersion.objects.filter(pk__in=counts).order_by("number")}

    @cached_property
    def marks(self) -> list[Mark]:
        """Where a version appears that the four weeks before the window did not have. The earliest is no change."""
        earlier = self._stretch(max(0, self.start - MARK_LOOKBACK), self.start)
        agents, judges = map(_newcomers, self._first_days(earlier), self._first_days(self._window), strict=False)
        versions = JudgeVersion.objects.in_bulk(judges)
        marks = [Mark(day * DAY, agent_version=name) for name, day in sorted(agents.items()) if name]
        marks += [Mark(day * DAY, judge=versions[pk]) for pk, day in sorted(judges.items())]
        return sorted(marks, key=lambda mark: mark.ts)

    def _first_days(self, stretch: Stretch) -> tuple[dict[Any, int], dict[Any, int]]:
        """Of each agent version, and of each judge version."""
        agents: dict[str, int] = {}
        judges: dict[int, int] = {}
        for cell in self._cells(stretch, holdout=None):
            tallies = stretch.cells[cell]
            agents[cell.version] = min(day := min(tallies), agents.get(cell.version, day))
            for pk in Figures([stretch.total(cell)]).judges:
                day = min(day for day, tally in tallies.items() if f"judge:{pk}" in tally)
                judges[pk] = min(day, judges.get(pk, day))
        return agents, judges

    def _regular_cells(self) -> Iterator[tuple[int, Day, list[Cell]]]:
        by_day = defaultdict(list)
        for number, cell, _ in self._rows(self._window):
            by_day[number].append(cell)
        return ((number, self.days[number], cells) for number, cells in sorted(by_day.items()))

    def _stretch(self, start: float, end: float) -> Stretch:
        """Takes from the window the days that both cut alike, and reads the rest."""
        if (start, end) not in self._periods:
            low = start if start == self.start else math.ceil(max(start, self.start) / DAY) * DAY
            high = end if end == self.end else math.floor(min(end, self.end) / DAY) * DAY
            if low >= high:
                low = high = start
            shared = range(day_of(low), math.ceil(high / DAY)) if low < high else range(0)
            days = read_days(self.scope.project.pk, start, low, rules=False)
            days |= {number: day for number, day in self.days.items() if number in shared}
            self._periods[start, end] = Stretch(days | read_days(self.scope.project.pk, high, end, rules=False))
        return self._periods[start, end]

    def _cells(self, stretch: Stretch, *, holdout: bool | None = False) -> list[Cell]:
        is_holdout, wanted = self._is_holdout, (False, True) if holdout is None else (holdout,)
        return [cell for cell in stretch.cells if is_holdout(cell) in wanted]

    def _rows(self, stretch: Stretch, *, holdout: bool = False) -> Iterator[tuple[int, Cell, Tally]]:
        for cell in self._cells(stretch, holdout=holdout):
            for day, tally in stretch.cells[cell].items():
                yield day, cell, tally

    @cached_property
    def _is_holdout(self) -> Callable[[Cell], bool | None]:
        """None for a cell outside the scope."""
        scope = self.scope
        return cache(lambda cell: scope.is_holdout(cell.source, cell.holdout) if scope.includes(cell) else None)

    def _sum(self, stretch: Stretch, *, holdout: bool = False) -> Figures:
        return Figures(map(stretch.total, self._cells(stretch, holdout=holdout)))

    def _by(self, label: Callable[[Cell], str]) -> dict[str, Figures]:
        groups = defaultdict(list)
        for cell in self._cells(self._window):
            groups[label(cell)].append(self._window.total(cell))
        figures = {name: Figures(tallies) for name, tallies in groups.items()}
        return dict(sorted(figures.items(), key=lambda group: (-group[1].n, group[0])))

    def _by_bucket(self, step: Step, *, holdout: bool) -> dict[int, Figures]:
        groups, first_days = defaultdict(list), {day: bucket_of(day, step) for day in self.days}
        for day, _, tally in self._rows(self._window, holdout=holdout):
            groups[first_days[day]].append(tally)
        return {day: Figures(tallies) for day, tallies in groups.items()}


def _newcomers(before: Collection[Any], first_days: dict[Any, int]) -> dict[Any, int]:
    earliest = min(first_days.values(), default=0)
    known = before or {name for name, day in first_days.items() if day == earliest}
    return {name: day for name, day in first_days.items() if name not in known}

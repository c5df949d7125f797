"""A scope's failures by theme or, while none has a theme, by type."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.db.models import Count, Max, Min
from django.db.models.functions import Left

from apps.core.times import DAY, day_of
from apps.evaluation.figures.periods import Tile
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import Estimate, rate
from apps.evaluation.figures.tally import Figures
from apps.evaluation.models import Verdict
from apps.insights.models import Theme
from apps.insights.rows import Row
from apps.insights.themes.backlog import counted

MOST_GROUPS = 30
EXAMPLES = 3
CANDIDATES = 12
EXAMPLE_LENGTH = 400
WEEK_DAYS = 7


class Example(NamedTuple):
    session: int
    reason: str


@dataclass(frozen=True)
class Group:
    """Has a theme or a failure type. Its rates are shares of all sessions with a verdict."""

    theme: Theme | None
    failure_type: str | None
    count: int
    share: float
    """Of the failures."""

    days: dict[int, Estimate]
    week: Tile
    """The scope's last seven days against the seven before."""

    examples: list[Example]


class FailureGroups:
    def __init__(self, scope: Scope, rows: Iterable[Row]) -> None:
        """The scope is whole UTC days. `rows` are its counts, and those back to `earliest(scope)`."""
        self.scope, tallies = scope, defaultdict(list)
        for day, _, tally in rows:
            tallies[day].append(tally)
        self._figures = {day: Figures(each) for day, each in tallies.items()}
        self._failures = Counter({day: each.n - each.count("successes") for day, each in self._figures.items()})
        self._days = range(day_of(scope.start or 0), day_of(scope.end or 0))
        self._counts: defaultdict[int | str, Counter[int]] = defaultdict(Counter)
        self._candidates: defaultdict[int, list[int]] = defaultdict(list)
        self._grouped: Counter[int] = Counter()
        self._read_themes()
        self.by_theme = any(self._grouped[day] for day in self._figures if day in self._days)
        if not self.by_theme:
            self._counts.clear()
            self._grouped = self._failures
            for day, figures in self._figures.items():
                for kind, n in figures.failure_types.items():
                    self._counts[kind][day] = n
        self.failures, self.grouped = self._sum(self._failures), self._sum(self._grouped)

    def largest(self, limit: int = MOST_GROUPS) -> list[Group]:
        """Most failures first, and the other failures last."""
        themes = Theme.objects.in_bulk(self._candidates) if self.by_theme else {}
        sizes = {key: self._scaled(counts) for key, counts in self._counts.items() if self._sum(counts)}
        other = {pk for pk, theme in themes.items() if theme.name == Theme.OTHER}
        last = self._days.stop
        weeks = range(max(last - WEEK_DAYS, self._days.start), last), range(*_week_before(self._days))
        return [
            Group(
                theme=themes.get(key),
                failure_type=key if isinstance(key, str) else None,
                count=self._sum(counts := self._counts[key]),
                share=sizes[key] / sum(sizes.values()),
                days={day: self._rate(counts, [day]) for day in sorted(self._figures) if day in self._days},
                week=Tile(*(self._rate(counts, days) for days in weeks)),
                examples=self._type_examples(key) if isinstance(key, str) else _examples(self._candidates[key]),
            )
            for key in sorted(sizes, key=lambda key: (key in other, -sizes[key], key))[:limit]
        ]

    def _read_themes(self) -> None:
        groupings = counted(self.scope.project.pk).filter(
            self.scope.labels("verdict__session__"),
            day__gte=day_of(earliest(self.scope)),
            day__lt=self._days.stop,
            theme__isnull=False,
        )
        if held_out := [name for name in self.scope.settings.holdout_sources if self.scope.is_holdout(name, False)]:
            groupings = groupings.exclude(verdict__session__source__in=held_out)
        found = groupings.values_list("day", "theme").annotate(n=Count("pk"), newest=Max("pk"), oldest=Min("pk"))
        for day, theme, n, *verdicts in found.order_by("-day"):
            self._counts[theme][day] = n
            self._grouped[day] += n
            if day in self._days:
                self._candidates[theme] += verdicts

    def _sum(self, counts: Counter[int]) -> int:
        return sum(n for day, n in counts.items() if day in self._days)

    def _scaled(self, counts: Counter[int]) -> float:
        """As if every failure of a partly grouped day had been grouped."""
        return sum(
            n * max(self._failures[day] / self._grouped[day], 1) for day, n in counts.items() if day in self._days
        )

    def _rate(self, counts: Counter[int], days: Iterable[int]) -> Estimate:
        """The grouped failures of a day stand for a like share of its sessions, so a backlog is not read as a fall."""
        count = sessions = 0.0
        for day in days:
            if day in self._figures:
                failures = self._failures[day]
                count += counts[day]
                sessions += self._figures[day].n * (self._grouped[day] / failures if failures else 1)
        return rate(count, max(round(sessions), count))

    def _type_examples(self, kind: str) -> list[Example]:
        # Day by day, so that a rare type does not have every session of the scope read.
        verdicts: list[int] = []
        for day in sorted((day for day in self._counts[kind] if day in self._days), reverse=True)[:EXAMPLES]:
            sessions = replace(self.scope, start=day * DAY, end=(day + 1) * DAY).find(failure_type=kind)
            verdicts += sessions.values_list("outcome", flat=True)[
                : min(self._counts[kind][day], CANDIDATES // EXAMPLES)
            ]
        return _examples(verdicts)


def earliest(scope: Scope) -> int:
    """The start of the counts that `FailureGroups` needs, since a short scope is compared with the week before it."""
    days = range(day_of(scope.start or 0), day_of(scope.end or 0))
    return max(0, min(days.start, _week_before(days)[0])) * DAY


def _week_before(days: range) -> tuple[int, int]:
    end = max(days.stop - WEEK_DAYS, days.start)
    return end - WEEK_DAYS, end


def _examples(verdicts: Sequence[int]) -> list[Example]:
    """Each reason once."""
    found = Verdict.objects.filter(pk__in=verdicts[:CANDIDATES], failure_reason__gt="").order_by("session__dated_at")
    newest = dict(found.values_list(Left("failure_reason", EXAMPLE_LENGTH), "session"))
    return [Example(session, reason) for reason, session in reversed(newest.items())][:EXAMPLES]

"""Drops in success: the rollups as the detector needs them, and its answer in words."""

from collections import defaultdict
from collections.abc import Hashable
from statistics import median
from urllib.parse import urlencode

import msgspec

from apps.core.times import DAY, day_of, to_datetime
from apps.evaluation.figures.rollups import read_days
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import Figures
from apps.evaluation.ledger import State
from apps.operations.checks.finding import Finding
from apps.operations.checks.shortfall import LOOKBACK_DAYS, NEAR_DAYS, Count, Course, Detector, Drop
from apps.operations.models import Incident, Kind
from apps.projects.models import Project

LEAST_COVERAGE = 0.8
"""A source's day is left out until it has this share of the outcomes that its days usually have."""

RESOLUTIONS = {
    "recovered": "Success is back where it was.",
    "deepened": "A further drop took its place.",
    "lasting": "No recovery was seen in two weeks. Later drops are measured from the present rate.",
}


def check_success(project: Project, now: float) -> tuple[Incident | None, Course]:
    """The open incident comes back with its facts brought up to date, unsaved."""
    today = day_of(now)
    days = daily_counts(project, today)
    known = list(project.incidents.filter(kind=Kind.DROP, opened_at__gte=now - LOOKBACK_DAYS * DAY))
    closed = [msgspec.convert(each.facts, Drop) for each in known if each.resolved_at]
    incident = project.incidents.filter(kind=Kind.DROP, resolved_at=None).first()
    drop = msgspec.convert(incident.facts, Drop) if incident else None
    course = Detector(days, today, closed, drop).check(days.get(today, {}))
    if incident:
        incident.facts |= msgspec.to_builtins(drop)
    return incident, course


def daily_counts(project: Project, today: int) -> dict[int, dict[Hashable, Count]]:
    """By day, then by source and judge version. Reported outcomes count as one more judge."""
    scope, tallies = Scope(project), defaultdict(lambda: defaultdict(list))  # type: ignore[var-annotated]
    for day, counted in read_days(project.pk, (today - LOOKBACK_DAYS) * DAY, (today + 1) * DAY, rules=False).items():
        for cell, tally in counted.tallies.items():
            if not scope.is_holdout(cell.source, cell.holdout):
                tallies[cell.source][day].append(tally)

    counts: defaultdict[int, dict[Hashable, Count]] = defaultdict(dict)
    for source, by_day in tallies.items():
        judged = {day: figures for day, each in by_day.items() if (figures := Figures(each)).n}
        usual = median([_coverage(figures) for day, figures in judged.items() if day < today] or [1])
        for day, figures in judged.items():
            if (share := min(1, _coverage(figures) / usual)) >= LEAST_COVERAGE:
                for judge, (n, successes) in _by_judge(figures).items():
                    counts[day][source, judge] = Count(n, successes, n / share - n)
    return counts


def _coverage(figures: Figures) -> float:
    return figures.n / max(figures.n, figures.count("sessions") - figures.count(f"state:{State.NOT_SAMPLED}"))


def _by_judge(figures: Figures) -> dict[int | None, tuple[int, int]]:
    counts: dict[int | None, tuple[int, int]] = {
        pk: (n, figures.count(f"judge_successes:{pk}")) for pk, n in figures.judges.items()
    }
    if reported := figures.n - sum(n for n, _ in counts.values()):
        counts[None] = (reported, figures.count("successes") - sum(won for _, won in counts.values()))
    return counts


def describe(drop: Drop) -> Finding:
    first = to_datetime(drop.first_day * DAY)
    shown = {"from": drop.first_day - 2 * NEAR_DAYS, "to": drop.found_day}
    dates = urlencode({name: to_datetime(day * DAY).date() for name, day in shown.items()})
    return Finding(
        f"Success dropped from {drop.expected:.0%} to {drop.observed:.0%}",
        f"Success in {drop.n:,} sessions since {first.day} {first:%b} was {(drop.expected - drop.observed) * 100:.0f} "
        "points lower than in the week before, for the same sources and the same judge. That is more than noise.",
        msgspec.to_builtins(drop) | {"dates": dates},
    )

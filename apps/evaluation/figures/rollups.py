"""Keeps the rollups true. A day has two: one of its sessions with an outcome, and one of the rest.

New turns mark their part of a day dirty, and a worker counts it again. Verdicts arrive in no order of date and would
keep every day dirty, so they correct the rollups in their own transaction instead.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet

from apps.conversations.models import DirtyDay
from apps.core.snapshots import snapshot
from apps.core.times import DAY, day_of
from apps.evaluation.figures import tally
from apps.evaluation.figures.counting import Counts, Part, count_period, count_sessions
from apps.evaluation.figures.days import Day, add_rows
from apps.evaluation.models import Rollup
from apps.projects.services import lock_project

SETTLE_SECONDS = 1
"""A day that an import is still writing to is not worth counting yet."""

CLAIM_SECONDS = 30


def read_days(project_id: int, start: float, end: float, *, rules: bool) -> dict[int, Day]:
    """The counts from `start` up to `end`, by day."""
    if start >= end:
        return {}
    # Otherwise a session that gains its outcome between two of the reads would be in both parts, or in neither.
    with snapshot():
        parts = _read_parts(project_id, start, end, rules)
    days: dict[int, Day] = {}
    for part in sorted(parts, key=lambda part: (part.day, not part.has_outcome)):
        if parts[part].tallies and days.setdefault(part.day, parts[part]) is not parts[part]:
            days[part.day].include(parts[part])
    return days


def _read_parts(project_id: int, start: float, end: float, rules: bool) -> dict[Part, Day]:
    """Dirty parts are counted from their rows, and so is the shorter side of a day that the period cuts."""

    def inside(day: int) -> tuple[float, float]:
        return max(start, day * DAY), min(end, (day + 1) * DAY)

    first, last = day_of(start), math.ceil(end / DAY) - 1
    days = {"project_id": project_id, "day__range": (first, last)}
    dirty = set(map(Part._make, DirtyDay.objects.filter(**days).values_list(*Part._fields)))
    stored = _load(Rollup.objects.filter(**days), rules=rules)
    slivers = {day for day in (first, last) if inside(day)[1] - inside(day)[0] <= DAY / 2}
    afresh = dirty | {part for part in stored if part.day in slivers}
    parts = {part: day for part, day in stored.items() if part not in afresh}
    for has_outcome in (False, True):
        count = partial(count_period, project_id, has_outcome=has_outcome, rules=rules)
        for day, outside in ((first, (first * DAY, start)), (last, (end, (last + 1) * DAY))):
            if (part := Part(day, has_outcome)) in parts and outside[0] < outside[1]:
                parts[part].add(_difference({}, count(*outside)).get(part, {}))
        for period in _joined([inside(part.day) for part in sorted(afresh) if part.has_outcome == has_outcome]):
            parts |= _as_days(count(*period))
    return parts


@contextmanager
def recounting(project_id: int, session_ids: Sequence[int]) -> Iterator[None]:
    """Wrap any change to these sessions' outcomes, states or dates, under the project's lock."""
    before = count_sessions(session_ids)
    yield
    changes = _difference(count_sessions(session_ids), before)
    days = {"project_id": project_id, "day__in": {part.day for part in changes}}
    marks = DirtyDay.objects.filter(**days).values_list("pk", *Part._fields)
    if dirty := {part: pk for pk, *names in marks if (part := Part(*names)) in changes}:
        DirtyDay.objects.filter(pk__in=dirty.values()).update(version=F("version") + 1)
    stored = _load(Rollup.objects.filter(**days), rules=True)
    for part in changes.keys() - dirty.keys():
        counted = stored.get(part) or Day()
        counted.add(changes[part])
        _save(project_id, part, counted)


def settled_days() -> list[int]:
    marks = DirtyDay.objects.filter(marked_at__lte=time.time() - SETTLE_SECONDS)
    return list(marks.order_by("-day").values_list("pk", flat=True)[:100])


def refresh_settled_day(mark_id: int) -> None:
    mark = DirtyDay.objects.filter(pk=mark_id)
    # Moving the mark's time forward keeps other workers off it.
    if mark.filter(marked_at__lte=time.time() - SETTLE_SECONDS).update(marked_at=time.time() + CLAIM_SECONDS):
        for claimed in mark:
            _refresh(claimed)


def refresh_rollups(project_id: int) -> None:
    """Count every dirty day now. Figures are right without this; it only makes the next read fast."""
    for mark in DirtyDay.objects.filter(project_id=project_id):
        _refresh(mark)


def _refresh(mark: DirtyDay) -> None:
    part, start = Part(mark.day, mark.has_outcome), mark.day * DAY

    def count() -> Day:
        counts = count_period(mark.project_id, start, start + DAY, has_outcome=part.has_outcome)
        return _as_days(counts).get(part) or Day()

    counted = count()
    with transaction.atomic():
        lock_project(mark.project_id)
        now = DirtyDay.objects.filter(pk=mark.pk, marked_at=mark.marked_at).first()
        if now is None:
            return
        # Only verdicts came in meanwhile. While a backlog is being judged they always would, so count under the lock.
        _save(mark.project_id, part, counted if now.version == mark.version else count())
        now.delete()


def _load(rollups: QuerySet[Rollup], *, rules: bool) -> dict[Part, Day]:
    columns = ("tallies", "rules", "uses") if rules else ("tallies",)
    return {Part(*row[:2]): Day(*row[2:]) for row in rollups.values_list(*Part._fields, *columns)}


def _save(project_id: int, part: Part, counted: Day) -> None:
    rollup = Rollup.objects.filter(project_id=project_id, **part._asdict())
    if not counted.tallies:
        rollup.delete()
    elif not rollup.update(**(packed := counted.pack())):
        Rollup.objects.create(project_id=project_id, **part._asdict(), **packed)


def _difference(counts: Counts, less: Counts) -> Counts:
    """Changes `counts`, and returns it."""
    for part, cells in less.items():
        for cell, (old_tally, old_uses) in cells.items():
            new_tally, new_uses = counts.setdefault(part, {}).setdefault(cell, ({}, {}))
            tally.add(new_tally, old_tally, -1)
            add_rows(new_uses, old_uses, -1)
    return counts


def _as_days(counts: Counts) -> dict[Part, Day]:
    days = {part: Day() for part in counts}
    for part, cells in counts.items():
        days[part].add(cells)
    return days


def _joined(periods: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start, end in periods:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined

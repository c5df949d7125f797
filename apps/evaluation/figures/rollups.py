"""Keeps the per-day rollups true.

New turns mark their days dirty, and a worker counts those again. Verdicts arrive in no order of date and would keep
every day dirty, so they correct the rollups in their own transaction instead.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from apps.conversations.models import DirtyDay
from apps.core.times import DAY
from apps.evaluation.figures import tally
from apps.evaluation.figures.counting import Counts, count_period, count_sessions
from apps.evaluation.figures.days import Day, add_rows
from apps.evaluation.models import Rollup
from apps.projects.services import lock_project

SETTLE_SECONDS = 1
"""A day that an import is still writing to is not worth counting yet."""

CLAIM_SECONDS = 30


def read_days(project_id: int, start: float, end: float, *, rules: bool) -> dict[int, Day]:
    """The counts from `start` up to `end`, by day. Partial and dirty days are counted from their rows."""
    if start >= end:
        return {}
    first, last = math.ceil(start / DAY), math.floor(end / DAY)
    days: dict[int, Day] = {}
    raw = [(start, end)]
    if first < last:
        whole = {"project_id": project_id, "day__gte": first, "day__lt": last}
        dirty = sorted(DirtyDay.objects.filter(**whole).values_list("day", flat=True))
        columns = ("tallies", "rules", "uses") if rules else ("tallies",)
        stored = {row[0]: row[1:] for row in Rollup.objects.filter(**whole).values_list("day", *columns)}
        days = {day: Day(*stored[day]) for day in stored.keys() - dirty}
        raw = _joined([(start, first * DAY), *((day * DAY, (day + 1) * DAY) for day in dirty), (last * DAY, end)])
    for period in raw:
        days |= _as_days(count_period(project_id, *period, rules=rules))
    return dict(sorted(days.items()))


@contextmanager
def recounting(project_id: int, session_ids: Sequence[int], *, dates_change: bool = False) -> Iterator[None]:
    """Wrap any change to these sessions' outcomes or states, under the project's lock."""
    before = count_sessions(session_ids, scores=dates_change)
    yield
    changes = count_sessions(session_ids, scores=dates_change)
    for day, cells in before.items():
        for cell, (old_tally, old_uses) in cells.items():
            new_tally, new_uses = changes.setdefault(day, {}).setdefault(cell, ({}, {}))
            tally.add(new_tally, old_tally, -1)
            add_rows(new_uses, old_uses, -1)

    marks = DirtyDay.objects.filter(project_id=project_id, day__in=changes)
    if dirty := set(marks.values_list("day", flat=True)):
        marks.update(version=F("version") + 1)
    rollups = Rollup.objects.filter(project_id=project_id, day__in=changes.keys() - dirty)
    stored = {row[0]: Day(*row[1:]) for row in rollups.values_list("day", "tallies", "rules", "uses")}
    for day in changes.keys() - dirty:
        counted = stored.get(day) or Day()
        counted.add(changes[day])
        _save(project_id, day, counted)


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
    def count() -> Day:
        return _as_days(count_period(mark.project_id, mark.day * DAY, (mark.day + 1) * DAY)).get(mark.day) or Day()

    counted = count()
    with transaction.atomic():
        lock_project(mark.project_id)
        now = DirtyDay.objects.filter(pk=mark.pk, marked_at=mark.marked_at).first()
        if now is None:
            return
        # Only verdicts came in meanwhile. While a backlog is being judged they always would, so count under the lock.
        _save(mark.project_id, mark.day, counted if now.version == mark.version else count())
        now.delete()


def _save(project_id: int, day: int, counted: Day) -> None:
    rollup = Rollup.objects.filter(project_id=project_id, day=day)
    if not counted.tallies:
        rollup.delete()
    elif not rollup.update(**(packed := counted.pack())):
        Rollup.objects.create(project_id=project_id, day=day, **packed)


def _as_days(counts: Counts) -> dict[int, Day]:
    days = {day: Day() for day in counts}
    for day, cells in counts.items():
        days[day].add(cells)
    return days


def _joined(periods: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for start, end in periods:
        if joined and joined[-1][1] == start:
            joined[-1] = (joined[-1][0], end)
        elif start < end:
            joined.append((start, end))
    return joined

"""Keeps the rollups true. A day has two: one of its sessions with an outcome, and one of the rest.

New turns mark their part of a day dirty, and a worker counts it again. Verdicts arrive in no order of date and would
keep every day dirty, so they correct the rollups in their own transaction instead.
"""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F, QuerySet

from apps.conversations.models import DirtyDay
from apps.core.snapshots import snapshot
from apps.core.times import DAY
from apps.evaluation.figures import tally
from apps.evaluation.figures.counting import Counts, Part, count_period, count_sessions
from apps.evaluation.figures.days import Day, add_rows
from apps.evaluation.models import Rollup
from apps.projects.services import lock_project

SETTLE_SECONDS = 1
"""A day that an import is still writing to is not worth counting yet."""

CLAIM_SECONDS = 30


def read_days(project_id: int, start: float, end: float, *, rules: bool) -> dict[int, Day]:
    """The counts from `start` up to `end`, by day. Partial days and dirty parts are counted from their rows."""
    if start >= end:
        return {}
    first, last = math.ceil(start / DAY), math.floor(end / DAY)
    # Otherwise a session that gains its outcome between two of the reads would be in both parts, or in neither.
    with snapshot():
        parts, dirty = read_rollups(project_id, first, last, rules=rules) if first < last else ({}, [])
        for has_outcome in (False, True):
            days = [(part.day * DAY, (part.day + 1) * DAY) for part in dirty if part.has_outcome == has_outcome]
            for period in _joined([(start, first * DAY), *days, (last * DAY, end)]) if first < last else [(start, end)]:
                parts |= _as_days(count_period(project_id, *period, has_outcome=has_outcome, rules=rules))
    found: dict[int, Day] = {}
    for (number, _), counted in sorted(parts.items(), key=lambda each: (each[0].day, not each[0].has_outcome)):
        if found.setdefault(number, counted) is not counted:
            found[number].include(counted)
    return found


def read_rollups(project_id: int, first: int, last: int, *, rules: bool) -> tuple[dict[Part, Day], list[Part]]:
    """The valid rollups of the days from `first` up to `last`, and the dirty parts in order. Call in a snapshot."""
    days = {"project_id": project_id, "day__gte": first, "day__lt": last}
    dirty = set(map(Part._make, DirtyDay.objects.filter(**days).values_list(*Part._fields)))
    stored = _load(Rollup.objects.filter(**days), rules=rules)
    return {part: day for part, day in stored.items() if part not in dirty}, sorted(dirty)


@contextmanager
def recounting(project_id: int, session_ids: Sequence[int]) -> Iterator[None]:
    """Wrap any change to these sessions' outcomes, states or dates, under the project's lock."""
    before = count_sessions(session_ids)
    yield
    changes = count_sessions(session_ids)
    for part, cells in before.items():
        for cell, (old_tally, old_uses) in cells.items():
            new_tally, new_uses = changes.setdefault(part, {}).setdefault(cell, ({}, {}))
            tally.add(new_tally, old_tally, -1)
            add_rows(new_uses, old_uses, -1)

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
        elif start < end:
            joined.append((start, end))
    return joined

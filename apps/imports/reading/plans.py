"""Which windows of time each kind of cursor reads, and how they widen and narrow."""

from typing import NamedTuple

from django.conf import settings

from apps.connections.access import describe
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports.models import Cursor, Source

Kind = Cursor.Kind

MOST_HALVINGS = 10
"""Enough to bring any provider's page down to one row."""

_WIDEST = 100 * 365 * DAY
_WIDEST_BUSY = DAY
_NARROWEST = 1.0


class Plan(NamedTuple):
    lag: float = 0
    """How far behind the present it stays."""

    polls: float = 1
    """Its rest after catching up, in poll intervals."""


# A provider that cannot list changes may show a span long after it began. Live polls overlap by minutes, and the sweeps
# read each moment again, once, after half an hour, two hours, a day and a week.
_PLANS: dict[str, Plan] = {
    Kind.LIVE: Plan(),
    Kind.SCORES: Plan(polls=4),
    Kind.SWEEP_SOON: Plan(30 * MINUTE, 4),
    Kind.SWEEP_LATER: Plan(2 * HOUR, 30),
    Kind.SWEEP_DAY: Plan(DAY, 120),
    Kind.SWEEP_WEEK: Plan(7 * DAY, 720),
}


def start_backfill(source: Source) -> None:
    assert source.history_end is not None
    source.cursors.create(kind=Kind.BACKFILL, position=source.history_end, due_at=0, width=HOUR)


def start_live(source: Source, *, scores_from: float) -> None:
    assert source.live_start is not None
    provider, now = describe(source.stream.connection), source.live_start
    source.cursors.filter(kind__in=_PLANS).delete()
    for kind, plan in _PLANS.items():
        if kind == Kind.LIVE or not provider.tracks_changes:
            position, due_at = scores_from if kind == Kind.SCORES else now - provider.change_overlap, now
            if plan.lag:
                # Time that the source does not collect is not worth a request, and a sweep knows no message limit.
                earliest = now - min(plan.lag, DAY)
                in_history = source.history_end is not None and earliest < source.history_end
                position = max(earliest, source.history_start or 0) if in_history else now
                due_at = position + plan.lag + plan.polls * settings.TURNLIGHT_POLL_SECONDS
            source.cursors.create(kind=kind, position=position, due_at=due_at, width=_WIDEST)


def reopen_windows(source: Source) -> None:
    """A provider's cursor belongs to one query, so a change of filters starts each open window again."""
    source.cursors.exclude(kind=Kind.LOOKUP).update(window_start=None, window_end=None, token="")


def open_window(cursor: Cursor, source: Source, *, now: float) -> tuple[float, float]:
    """The bounds stay fixed until the window has been read to its end."""
    if cursor.window_start is None or cursor.window_end is None:
        if cursor.kind == Kind.BACKFILL:
            start, end = max(source.history_start or 0, cursor.position - cursor.width), cursor.position
            cursor.catches_up = start <= (source.history_start or 0)
        else:
            present = max(now - _PLANS[cursor.kind].lag, cursor.position + _NARROWEST)
            start, end = cursor.position, min(cursor.position + cursor.width, present)
            cursor.catches_up = end == present
        cursor.window_start, cursor.window_end, cursor.window_rows = start, end, 0
    return cursor.window_start, cursor.window_end


def after_page(cursor: Cursor, *, token: str | None, rows: int, limit: int, overlap: float, now: float) -> None:
    """Move on to the next page or window. A backfill that has reached its start is left with no `due_at`."""
    assert cursor.window_start is not None and cursor.window_end is not None
    start, end, first_page = cursor.window_start, cursor.window_end, not cursor.token
    cursor.due_at, cursor.halvings = now, max(0, cursor.halvings - 1)
    cursor.window_rows += rows
    if token and first_page and rows >= limit and cursor.kind == Kind.BACKFILL and end - start > _WIDEST_BUSY:
        # Sessions are released, and the budget checked, between windows, so a busy one should not span weeks.
        return _close(cursor, width=max(_WIDEST_BUSY, (end - start) / 4))
    if token:
        cursor.token = token
        return None

    roomy = cursor.window_rows < limit
    _close(cursor, width=min(_WIDEST, cursor.width * (1 if not roomy else 1.25 if cursor.narrowed else 4)))
    if cursor.kind == Kind.BACKFILL:
        cursor.position, cursor.due_at = start, None if cursor.catches_up else now
    elif cursor.catches_up:
        plan = _PLANS[cursor.kind]
        cursor.position = end if plan.lag else max(start, end - overlap)
        cursor.due_at = now + plan.polls * settings.TURNLIGHT_POLL_SECONDS
        cursor.narrowed = False
    else:
        cursor.position = end
    return None


def after_overload(cursor: Cursor) -> None:
    """Ask for less: a smaller page first, and a narrower window if that does not help."""
    cursor.halvings = min(cursor.halvings + 1, MOST_HALVINGS)
    if cursor.window_start is None or cursor.window_end is None or cursor.kind == Kind.LOOKUP:
        return
    if cursor.failures >= (4 if cursor.token else 2):
        cursor.narrowed = True
        _close(cursor, width=max(_NARROWEST, (cursor.window_end - cursor.window_start) / 4))


def _close(cursor: Cursor, *, width: float) -> None:
    cursor.window_start, cursor.window_end, cursor.token, cursor.width = None, None, "", width

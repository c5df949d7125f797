"""Reads whole traces, many to a request, for records that wait on the rest of theirs."""

from django.db.models import QuerySet

from apps.connections.providers.base import TRACES_PER_LOOKUP
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports.models import Cursor, Source
from apps.streams.models import InboxRecord, State, lock_stream
from apps.streams.packing import unpack

PENDING_SECONDS = HOUR
"""A record that still lacks a part after this long is held."""

LOOKED_FOR_SECONDS = 7 * DAY

_WAITING = (State.UNFETCHED, State.INCOMPLETE, State.HELD)


def awaiting_lookup(*, now: float) -> QuerySet[InboxRecord]:
    # Not `state__in`, which would lead the planner away from the small index of due records.
    return InboxRecord.objects.filter(due_at__lte=now).exclude(state=State.SETTLING)


def next_try(first_seen_at: float, *, now: float) -> float | None:
    """A provider is asked again at doubling intervals, and when the record is about to be held."""
    waited, deadline = now - first_seen_at, first_seen_at + PENDING_SECONDS
    if waited >= LOOKED_FOR_SECONDS:
        return None
    ask_at = now + max(MINUTE / 2, waited)
    return min(ask_at, deadline) if now < deadline else ask_at


def next_lookup(source: Source, *, now: float) -> Cursor | None:
    """An unsaved cursor for the traces that have waited longest."""
    due = awaiting_lookup(now=now).filter(stream_id=source.pk).order_by("due_at")
    rows = list(due.values_list("trace_hash", "id", "created_at", "due_at")[: TRACES_PER_LOOKUP * 20])
    if not rows:
        return None
    chosen = list({row[0]: row for row in rows}.values())[:TRACES_PER_LOOKUP]
    evidence = InboxRecord.objects.filter(pk__in=[row[1] for row in chosen]).values_list("evidence", flat=True)
    times = [min(row[2] or now, now) for row in chosen]
    return Cursor(
        source=source,
        kind=Cursor.Kind.LOOKUP,
        position=now,
        due_at=rows[0][3],
        width=0,
        window_start=max(0, min(times) - DAY),
        window_end=max(times) + DAY,
        trace_ids=[unpack(packed)["root_span_id"] for packed in evidence],
    )


def finish_lookup(cursor: Cursor) -> None:
    """The traces have been read to their end, so their records can be mapped."""
    InboxRecord.objects.filter(pk__in=[row[0] for row in _waiting(cursor)]).update(state=State.NEW, due_at=None)


def after_failure(cursor: Cursor, *, now: float) -> None:
    """Look for the trace that the provider fails on, by halves, and put it off so that the others can be read."""
    if len(cursor.trace_ids) > 1:
        cursor.trace_ids, cursor.token = cursor.trace_ids[: len(cursor.trace_ids) // 2], ""
    else:
        lock_stream(cursor.source_id)
        rows = []
        for id, state, reason, first_seen_at in _waiting(cursor):
            if now >= first_seen_at + PENDING_SECONDS:
                state, reason = State.HELD.value, "trace_incomplete" if state == State.UNFETCHED else reason
            rows.append((state, reason, next_try(first_seen_at, now=now), id))
        bulk.update(InboxRecord, ("state", "reason", "due_at"), rows)
        cursor.due_at = None


def _waiting(cursor: Cursor) -> list[bulk.Row]:
    keys = [(cursor.source_id, hash64(id)) for id in cursor.trace_ids]
    columns = ("id", "state", "reason", "first_seen_at", "due_at")
    rows = bulk.lookup(InboxRecord, columns, by=("stream_id", "trace_hash"), keys=keys)
    return [row[:-1] for row in rows if row[1] in _WAITING and row[-1] is not None]

"""Reads whole traces, many to a request, for records that wait on the rest of theirs."""

from django.db.models import QuerySet

from apps.connections.providers.base import TRACES_PER_LOOKUP
from apps.core.hashing import hash64
from apps.core.times import DAY
from apps.imports.models import Cursor, Source
from apps.streams.models import InboxRecord, State
from apps.streams.packing import unpack

_WAITING = (State.UNFETCHED, State.INCOMPLETE, State.HELD)


def awaiting_lookup(*, now: float) -> QuerySet[InboxRecord]:
    # Not `state__in`, which would lead the planner away from the small index of due records.
    return InboxRecord.objects.filter(due_at__lte=now).exclude(state=State.SETTLING)


def next_lookup(source: Source, *, now: float) -> Cursor | None:
    """An unsaved cursor for the traces that have waited longest."""
    due = awaiting_lookup(now=now).filter(stream_id=source.pk).order_by("due_at")
    rows = list(due.values_list("trace_hash", "id", "created_at", "due_at")[: TRACES_PER_LOOKUP * 20])
    if not rows:
        return None
    chosen = list({row[0]: row for row in rows}.values())[:TRACES_PER_LOOKUP]
    evidence = InboxRecord.objects.filter(pk__in=[row[1] for row in chosen]).values_list("evidence", flat=True)
    times = [row[2] or now for row in chosen]
    return Cursor(
        source=source,
        kind=Cursor.Kind.LOOKUP,
        position=now,
        due_at=rows[0][3],
        width=0,
        window_start=max(0, min(times) - DAY),
        window_end=min(max(times), now) + DAY,
        trace_ids=[unpack(packed)["root_span_id"] for packed in evidence],
    )


def finish_lookup(cursor: Cursor) -> None:
    """The traces have been read to their end, so their records can be mapped."""
    records = InboxRecord.objects.filter(stream_id=cursor.source_id, trace_hash__in=map(hash64, cursor.trace_ids))
    waiting = [
        id
        for id, state, due_at in records.values_list("id", "state", "due_at")
        if state in _WAITING and due_at is not None
    ]
    InboxRecord.objects.filter(pk__in=waiting).update(state=State.NEW, due_at=None)

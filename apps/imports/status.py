import time
from collections.abc import Collection
from typing import Any

from django.db.models import Func, IntegerField, OuterRef

from apps.connections.models import Kind
from apps.imports.models import Backfill, Cursor, Replay, Source, SourceState
from apps.streams.models import PENDING_STATES, InboxRecord, State

_COUNTED = {
    "imported": [State.IMPORTED],
    "replayed": [State.REPLAYED],
    "held": [State.HELD],
    "pending": PENDING_STATES,
    "excluded": [State.EXCLUDED],
}


def record_counts(source: Source) -> dict[str, int]:
    """`read` is the sum of the five after it."""
    counts = counts_by_source([source.pk]).get(source.pk) or dict.fromkeys(_COUNTED, 0)
    return {"read": sum(counts.values()), **counts, "messages": source.messages}


def counts_by_source(ids: Collection[int]) -> dict[int, dict[str, int]]:
    # Counting each stretch of the index takes a third of the time that grouping its rows does.
    records = InboxRecord.objects.filter(stream=OuterRef("pk"))
    count = Func(template="count(*)", output_field=IntegerField())
    counts = {name: records.filter(state__in=states).values(n=count) for name, states in _COUNTED.items()}
    rows = Source.objects.filter(pk__in=ids).annotate(**counts).values_list("pk", *counts)
    return {pk: dict(zip(counts, row, strict=True)) for pk, *row in rows}


def status_of(source: Source) -> dict[str, Any]:
    counts, draft = record_counts(source), source.state == SourceState.DRAFT
    positions = dict(source.cursors.values_list("kind", "position"))
    replay = Replay.objects.filter(source=source).first()
    waiting = source.state == SourceState.ACTIVE and bool(source.read_code)
    history = {"history": source.history, "history_start": source.history_start, "history_end": source.history_end}
    is_file = source.stream.connection.provider == Kind.FILE and not draft
    return {
        "stream_id": str(source.pk),
        "state": source.state,
        "revision": source.revision,
        "stream_revision": source.stream.revision,
        "mapping_revision": source.mapping_revision,
        "activation_draft": history if draft else None,
        "activated_at": source.activated_at,
        "counts": counts,
        "backfill": {
            "state": _file_progress(source, counts) if is_file else source.backfill,
            "message_limit": source.message_limit,
            "imported_messages": source.messages if is_file else source.history_messages,
            "required_total": source.required_total,
            "history_start": None if draft else source.history_start,
            "history_end": None if draft else source.history_end,
            "read_back_to": positions.get(Cursor.Kind.BACKFILL),
        },
        "provider_read": {
            "waiting": waiting,
            "retry_at": source.next_read_at if waiting else None,
            "code": source.read_code or None,
            "message": source.read_message or None,
            "last_read_at": source.last_read_at,
        },
        "replay": replay
        and {"kind": replay.kind, "total": replay.total, "done": replay.done, "finished_at": replay.finished_at},
    }


def _file_progress(source: Source, counts: dict[str, int]) -> str:
    uploading = source.stream.uploads.filter(lease_until__gt=time.time()).exists()
    return Backfill.RUNNING if uploading or counts["pending"] or source.holds_sessions else Backfill.COMPLETE

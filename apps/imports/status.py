import time
from typing import Any

from django.db.models import Count

from apps.connections.models import Kind
from apps.imports.models import Backfill, Cursor, Replay, Source, SourceState
from apps.streams.models import PENDING_STATES, State


def record_counts(source: Source) -> dict[str, int]:
    """`read` is the sum of the five after it."""
    by_state = dict(source.stream.records.values_list("state").annotate(Count("id")).order_by())
    counts = {
        "imported": by_state.get(State.IMPORTED, 0),
        "replayed": by_state.get(State.REPLAYED, 0),
        "held": by_state.get(State.HELD, 0),
        "pending": sum(by_state.get(state, 0) for state in PENDING_STATES),
        "excluded": by_state.get(State.EXCLUDED, 0),
    }
    return {"read": sum(counts.values()), **counts, "messages": source.messages}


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

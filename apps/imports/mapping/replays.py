"""Maps stored records again, in the background: all that are held, or all there are."""

import time

from django.db import transaction
from django.db.models import Count, Max, QuerySet

from apps.connections.services import record_change
from apps.core.errors import Conflict
from apps.core.leases import Lease
from apps.imports.locking import changing
from apps.imports.mapping.arrivals import BATCH_BYTES, BATCH_RECORDS
from apps.imports.mapping.outcomes import outcomes_of
from apps.imports.mapping.receipts import store_outcomes
from apps.imports.models import Replay, Source, SourceState
from apps.streams.models import InboxRecord, State
from apps.streams.traces import load_traces

_SETTLED = (State.HELD, State.EXCLUDED, State.REPLAYED, State.IMPORTED)


def start_replay(source: Source, *, revision: int, kind: str, reason: str = "", append_late: bool = False) -> Source:
    """Uses the active mapping. It takes the place of a replay that is under way, unless that one would do more."""
    with changing(source, revision=revision) as source:
        if source.state != SourceState.ACTIVE:
            raise Conflict(f"The source is {source.state}; records are retried only while it is active.")
        running = Replay.objects.filter(source=source, finished_at=None)
        if kind == Replay.Kind.RETRY and running.filter(kind=Replay.Kind.REIMPORT).exists():
            raise Conflict("Everything is being imported again, held records included. Wait for that to finish.")
        Replay.objects.filter(source=source).delete()
        replay = Replay(source=source, kind=kind, reason=reason, append_late=append_late)
        extent = _covered(replay).aggregate(total=Count("id"), last_id=Max("id"))
        replay.total, replay.last_id = extent["total"], extent["last_id"] or 0
        replay.save()
        record_change(source.stream.connection, f"source.{kind}_started", records=replay.total)
    return source


def continue_replay(source: Source, lease: Lease) -> bool:
    """One batch. False if no replay is under way."""
    if not (replay := Replay.objects.filter(source=source, finished_at=None).first()):
        return False
    now, reimport = time.time(), replay.kind == Replay.Kind.REIMPORT
    rest = _covered(replay).filter(id__gt=replay.after_id, id__lte=replay.last_id).order_by("id")
    rows = sorted(
        row
        for state in (_SETTLED if reimport else [State.HELD])
        for row in rest.filter(state=state).values_list("id", "trace_hash")[:BATCH_RECORDS]
    )[:BATCH_RECORDS]
    traces = load_traces(source.pk, [(trace_hash, id) for id, trace_hash in rows], max_bytes=BATCH_BYTES)
    loaded, targets = {entry.id: entry for entry in traces.entries}, []
    for id, _ in rows:
        if id not in loaded:
            break
        loaded[id].mapping_revision = source.mapping_revision
        targets.append(loaded[id])

    # The stored histories come from the mapping that is being replaced, so only held records are checked against them.
    fresh = [entry for entry in targets if entry.state != State.HELD]
    held = [entry for entry in targets if entry.state == State.HELD]
    outcomes = outcomes_of(source, fresh, traces, now=now, append_late=True, afresh=True)
    outcomes += outcomes_of(source, held, traces, now=now, append_late=replay.append_late)
    replay.done = min(replay.total, replay.done + len(targets)) if targets else replay.total
    replay.after_id, replay.finished_at = (targets[-1].id, None) if targets else (replay.last_id, now)
    with transaction.atomic():
        lease.fence()
        source.holds_sessions |= bool(targets)
        store_outcomes(source, fresh + held, outcomes, now=now, overwrite=reimport)
        replay.save()
    return True


def _covered(replay: Replay) -> QuerySet[InboxRecord]:
    records = InboxRecord.objects.filter(stream_id=replay.source_id)
    if replay.kind == Replay.Kind.REIMPORT:
        return records.filter(state__in=_SETTLED)
    return records.filter(state=State.HELD, **({"reason": replay.reason} if replay.reason else {}))

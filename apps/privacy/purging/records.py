"""Searches a stream's inbox, trace by trace, for what is erased or expired."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from django.db import transaction

from apps.conversations.barring import Bar, bar_of
from apps.imports.locking import changing
from apps.imports.mapping.arrivals import BATCH_BYTES
from apps.imports.mapping.barred import identity_reader
from apps.imports.models import Source
from apps.streams.models import State, lock_stream
from apps.streams.screening import discard, erased_traces, expire, living_turns
from apps.streams.traces import load_traces

RECORDS_PER_BATCH = 2_000

_TURNS = (State.IMPORTED, State.REPLAYED)
_BYSTANDERS = (State.EXCLUDED, State.CONTEXT)


class _Row(NamedTuple):
    trace_hash: int
    id: int
    external_id: str
    state: int
    created_at: float | None
    first_seen_at: float


class Searched(NamedTuple):
    last_trace: int | None
    """None at the end of the stream."""

    has_removed: bool


def purge_some_records(source: Source, *, after: int | None, erasing: bool) -> Searched:
    """The next traces in order of their hash. Doing a batch twice does no harm."""
    if after is None:
        with transaction.atomic():
            lock_stream(source.pk)  # Waits for a writer that checked its records before they were barred.
    if not ((bar := bar_of(source.project_id)) and (traces := _next_traces(source, after))):
        return Searched(None, has_removed=False)
    old = {hash for hash, rows in traces.items() if all(_is_old(row, bar.cutoff) for row in rows)}
    asked = traces if erasing else old
    living = living_turns(bar, [row.external_id for hash in asked for row in traces[hash] if row.state in _TURNS])
    # A trace is kept for as long as one of its turns is.
    expired = {hash for hash in old if not any(row.external_id in living for row in traces[hash])}
    doubtful = [row for rows in traces.values() if erasing and not _is_anothers(rows, living) for row in rows]
    erased = _erased(bar, source, doubtful)
    if erased or expired:
        _discard(bar, source, erased, expired)
    return Searched(max(traces), has_removed=bool(erased or expired))


def _next_traces(source: Source, after: int | None) -> dict[int, list[_Row]]:
    records = source.stream.records.order_by("trace_hash")
    records = records if after is None else records.filter(trace_hash__gt=after)
    if last := list(records.values_list("trace_hash", flat=True)[RECORDS_PER_BATCH - 1 : RECORDS_PER_BATCH]):
        records = records.filter(trace_hash__lte=last[0])
    traces = defaultdict(list)
    for row in map(_Row._make, records.values_list(*_Row._fields)):
        traces[row.trace_hash].append(row)
    return traces


def _is_old(row: _Row, cutoff: float) -> bool:
    return row.first_seen_at < cutoff or (row.created_at is not None and row.created_at < cutoff)


def _is_anothers(rows: Collection[_Row], living: Collection[str]) -> bool:
    """Whether all that the trace says is in sessions that stay, so that it need not be read."""
    spoken = [row for row in rows if row.state not in _BYSTANDERS]
    return bool(spoken) and all(row.external_id in living for row in spoken)


def _erased(bar: Bar, source: Source, rows: list[_Row]) -> dict[str, set[str]]:
    erased: dict[str, set[str]] = {}
    reader = identity_reader(source)
    while rows:
        loaded = load_traces(source.pk, [row[:2] for row in rows], max_bytes=BATCH_BYTES)
        for trace_id, spared in erased_traces(bar, loaded.spans, reader, thorough=True).items():
            erased.setdefault(trace_id, set()).update(spared)
        # The first is always loaded, unless it has been deleted meanwhile.
        done = {entry.id for entry in loaded.entries}
        rows = [row for row in rows[1:] if row.id not in done]
    return erased


def _discard(bar: Bar, source: Source, erased: Mapping[str, Collection[str]], expired: Collection[int]) -> None:
    """This calls off the source's worker, which may be mapping these very records."""
    with changing(source) as source:
        lock_stream(source.pk)
        removed = discard(bar, source.pk, erased)
        # Retention may have been lengthened since the search.
        if (now := bar_of(source.project_id)) and now.cutoff >= bar.cutoff:
            removed += expire(bar, source.pk, expired)
        source.messages = max(0, source.messages - removed)

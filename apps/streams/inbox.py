"""Stores records durably, each once and in its newest version, and reads them back by trace."""

import time
from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from django.db import transaction
from msgspec import Struct

from apps.connections.providers.records import Record, is_scorer, supersedes
from apps.core import bulk, jsontext
from apps.core.hashing import hash64
from apps.core.times import from_iso
from apps.streams.models import CONTEXT_STATES, InboxRecord, State, lock_stream
from apps.streams.packing import compress, unpack

_IDENTITY = ("stream_id", "trace_hash", "external_id")
_CONTENT = ("digest", "size", "created_at", "evidence")


class Arrival(NamedTuple):
    record: Record
    key: tuple[int, str]
    selected: bool
    content: tuple[int, int, float | None, bytes]


class Entry(Struct, gc=False):
    """An inbox row with its record."""

    id: int
    trace_hash: int
    digest: int
    created_at: float | None
    first_seen_at: float
    state: int
    mapping_revision: int | None
    messages: int
    record: Record


def created_at(record: Record) -> float | None:
    return from_iso(record["created"]) if record["created"] else None


class Arrivals:
    """Records made ready for `store`, so that the work is done outside the transaction. Repeats are merged.

    `selects` says which records count; the others are context.
    """

    def __init__(self, selects: Callable[[Record], bool], records: Iterable[Record] = ()) -> None:
        self._selects = selects
        self.by_key: dict[tuple[int, str], Arrival] = {}
        self.bytes = 0
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        key = (hash64(record["root_span_id"]), record["id"])
        if key not in self.by_key or supersedes(record, self.by_key[key].record):
            content = _content(record)
            self.by_key[key] = Arrival(record, key, is_selected(record, self._selects), content)
            self.bytes += content[1]


def is_selected(record: Record, selects: Callable[[Record], bool]) -> bool:
    return "unreadable" in record["native"] or (not is_scorer(record) and selects(record))


@transaction.atomic
def store(stream_id: int, batch: Arrivals, *, keep_context: bool = True, fetch_traces: bool = False) -> int:
    """Returns how many records were new or had changed.

    Without `keep_context`, a record that is not selected is stored only if it is a score or updates a stored one. With
    `fetch_traces`, selected records wait for the rest of their traces to be looked up.
    """
    lock_stream(stream_id)
    arrivals = batch.by_key.values()
    keys = [(stream_id, *arrival.key) for arrival in arrivals]
    rows = bulk.lookup(InboxRecord, (*_IDENTITY[1:], "id", "digest", "state"), by=_IDENTITY, keys=keys)
    known = {row[:2]: row[2:] for row in rows}
    differing = [old[:1] for arrival in arrivals if (old := known.get(arrival.key)) and old[1] != arrival.content[0]]
    copies: dict[int, bytes] = dict(bulk.lookup(InboxRecord, ("id", "evidence"), by=("id",), keys=differing))
    fresh = (State.UNFETCHED.value, 0.0) if fetch_traces else (State.NEW.value, None)
    context = (State.NEW_CONTEXT.value, None)

    now, new, changed, promoted = time.time(), [], [], []
    for record, key, selected, content in arrivals:
        if key not in known:
            if selected or keep_context or is_scorer(record):
                new.append((stream_id, *key, now, *(fresh if selected else context), *content))
            continue
        id, digest, state = known[key]
        was_selected = state not in CONTEXT_STATES
        if id in copies and (update := _update(record, unpack(copies[id]))) and update[0] != digest:
            changed.append((*(fresh if selected or was_selected else context), *update, id))
        elif selected and not was_selected:
            promoted.append((*fresh, id))
    bulk.insert(InboxRecord, (*_IDENTITY, "first_seen_at", "state", "due_at", *_CONTENT), new)
    bulk.update(InboxRecord, ("state", "due_at", *_CONTENT), changed)
    bulk.update(InboxRecord, ("state", "due_at"), promoted)
    return len(new) + len(changed) + len(promoted)


def load_traces(stream_id: int, trace_hashes: Collection[int]) -> list[Entry]:
    """Every stored record of these traces, in order of arrival."""
    columns = (*Entry.__struct_fields__[:-1], "evidence")
    rows = bulk.lookup(InboxRecord, columns, by=_IDENTITY[:2], keys=[(stream_id, hash) for hash in trace_hashes])
    return [Entry(*row[:-1], unpack(row[-1])) for row in sorted(rows)]  # type: ignore[call-arg]


def traces_within(stream_id: int, trace_hashes: Iterable[int], *, max_bytes: int) -> list[int]:
    """The first of these traces, and as many after it as fit."""
    sizes = dict.fromkeys(trace_hashes, 0)
    keys = [(stream_id, hash) for hash in sizes]
    for hash, size in bulk.lookup(InboxRecord, ("trace_hash", "size"), by=_IDENTITY[:2], keys=keys):
        sizes[hash] += size
    fitting: list[int] = []
    for hash, size in sizes.items():
        max_bytes -= size
        if max_bytes < 0 and fitting:
            break
        fitting.append(hash)
    return fitting


def _content(record: Record) -> tuple[int, int, float | None, bytes]:
    json = jsontext.encode(record)
    return hash64(json), len(json), created_at(record), compress(json)


def _update(new: Record, old: Record) -> tuple[int, int, float | None, bytes] | None:
    if new["native"].get("undated"):
        # A chat log without times is dated by its first upload, not by its latest.
        new = {**new, "created": old["created"], "metrics": old["metrics"]}
    return _content(new) if supersedes(new, old) else None

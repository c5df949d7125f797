"""Stores records durably, each once and in its newest version."""

import time
from collections.abc import Callable, Iterable

from django.db import transaction
from msgspec import Struct
from msgspec.structs import astuple

from apps.connections.providers.records import Record, is_scorer, supersedes
from apps.core import bulk, jsontext
from apps.core.hashing import fingerprint, hash64
from apps.core.times import from_iso
from apps.streams.models import CONTEXT_STATES, InboxRecord, State, lock_stream
from apps.streams.packing import compress, unpack
from apps.streams.screening import turned_away

_IDENTITY = ("stream_id", "trace_hash", "external_id")
_CONTENT = ("digest", "size", "created_at", "is_root", "evidence")

Content = tuple[int, int, float | None, bool, bytes]


class Arrival(Struct, gc=False):
    record: Record
    key: tuple[int, str]
    selected: bool
    content: Content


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
        self.barred = 0
        """How many `store` left out as erased or too old."""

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


@transaction.atomic(savepoint=False)
def store(stream_id: int, batch: Arrivals, *, keep_context: bool = True, fetch_traces: bool = False) -> int:
    """Returns how many records were new or had changed.

    Without `keep_context`, a record that is not selected is stored only if it is a score or updates a stored one. With
    `fetch_traces`, selected records wait for the rest of their traces to be looked up.
    """
    project_id, arrivals = lock_stream(stream_id).project_id, list(batch.by_key.values())
    if barred := turned_away(project_id, [arrival.record for arrival in arrivals]):
        arrivals = [one for one in arrivals if (one.record["root_span_id"], one.record["id"]) not in barred]
        batch.barred = len(barred)
    keys = [(stream_id, *arrival.key) for arrival in arrivals]
    rows = bulk.lookup(InboxRecord, (*_IDENTITY[1:], "id", "digest", "state"), by=_IDENTITY, keys=keys)
    known = {row[:2]: row[2:] for row in rows}
    differing = [old[:1] for arrival in arrivals if (old := known.get(arrival.key)) and old[1] != arrival.content[0]]
    copies: dict[int, bytes] = dict(bulk.lookup(InboxRecord, ("id", "evidence"), by=("id",), keys=differing))
    mappable, unfetched, context = (
        (State.NEW.value, None),
        (State.UNFETCHED.value, 0.0),
        (State.NEW_CONTEXT.value, None),
    )

    now, new, changed, promoted = time.time(), [], [], []
    for record, key, selected, content in map(astuple, arrivals):
        fresh = unfetched if fetch_traces and "unreadable" not in record["native"] else mappable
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


def _content(record: Record) -> Content:
    json = jsontext.encode(record)
    return fingerprint(json), len(json), created_at(record), bool(record["is_root"]), compress(json)


def _update(new: Record, old: Record) -> Content | None:
    if new["native"].get("undated"):
        # A chat log without times is dated by its first upload, not by its latest.
        new = {**new, "created": old["created"], "metrics": old["metrics"]}
    return _content(new) if supersedes(new, old) else None

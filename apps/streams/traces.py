"""Reads stored records back by trace, a bounded number of bytes at a time."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from apps.connections.providers.records import Record
from apps.core import bulk
from apps.streams.models import InboxRecord
from apps.streams.packing import unpack

MAX_TRACE_BYTES = 24 * 2**20
"""A larger trace is loaded in parts, each with the root."""

PART_BYTES = 8 * 2**20

_BY_TRACE = ("stream_id", "trace_hash")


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


class Loaded(NamedTuple):
    entries: list[Entry]
    """In order of arrival: all those of a whole trace, and only wanted ones of a partial trace."""

    spans: dict[str, list[Record]]
    partial: set[str]


def load_traces(stream_id: int, wanted: Iterable[tuple[int, int]], *, max_bytes: int) -> Loaded:
    """`wanted` has the trace hash and id of rows. The first is always loaded, and as many after it as fit."""
    ids = defaultdict(list)
    for hash, id in wanted:
        ids[hash].append(id)
    sizes, members = dict.fromkeys(ids, 0), defaultdict(list)
    keys = [(stream_id, hash) for hash in ids]
    for hash, id, size in bulk.lookup(InboxRecord, ("trace_hash", "id", "size"), by=_BY_TRACE, keys=keys):
        sizes[hash] += size
        members[hash].append(id)

    whole: list[int] = []
    parts: set[int] = set()
    roots: set[int] = set()
    for hash, size in sizes.items():
        max_bytes -= PART_BYTES if size > MAX_TRACE_BYTES else size
        if max_bytes < 0 and (whole or parts):
            break
        if size > MAX_TRACE_BYTES:
            parts.update(_part(ids[hash]))
            # Two are enough to show that the root is ambiguous.
            found = InboxRecord.objects.filter(stream_id=stream_id, trace_hash=hash, is_root=True)[:2]
            roots.update(found.values_list("id", flat=True))
        else:
            whole += members[hash]

    columns = (*Entry.__struct_fields__[:-1], "evidence")
    rows = bulk.lookup(InboxRecord, columns, by=("id",), keys=[(id,) for id in sorted([*whole, *parts | roots])])
    loaded = Loaded([], {}, set())
    for row in sorted(rows):
        entry = Entry(*row[:-1], unpack(row[-1]))  # type: ignore[call-arg]
        loaded.spans.setdefault(entry.record["root_span_id"], []).append(entry.record)
        if entry.id in parts:
            loaded.partial.add(entry.record["root_span_id"])
        elif entry.id in roots:
            continue
        loaded.entries.append(entry)
    return loaded


def _part(ids: list[int]) -> list[int]:
    sizes: dict[int, int] = dict(bulk.lookup(InboxRecord, ("id", "size"), by=("id",), keys={(id,) for id in ids}))
    room = PART_BYTES
    for count, id in enumerate(ids):
        room -= sizes.get(id, 0)
        if room < 0:
            return ids[: max(count, 1)]
    return ids

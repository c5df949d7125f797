"""Finds the records of erased users and sessions, and keeps them and expired ones out of the inbox."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from typing import NamedTuple

from apps.connections.providers.records import Record
from apps.conversations.barring import Bar, Kind, Mark, bar_of
from apps.conversations.models import Turn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import from_iso
from apps.streams.models import InboxRecord
from apps.streams.owners import Names, in_file_name, is_distinctive, labelled, mentioned

Reader = Callable[[Record], Names]
Traces = Mapping[str, Sequence[Record]]

ERASED_NAME = "(erased)"

_PAIRS_PER_RECORD = 1_000
_DELETED_PER_QUERY = 5_000


class _Row(NamedTuple):
    id: int
    trace: int
    origin: str
    messages: int


def turned_away(project_id: int, records: Collection[Record]) -> set[tuple[str, str]]:
    """The trace and id of those that were erased before, or are too old. Call under the stream's lock."""
    if not (bar := bar_of(project_id)):
        return set()
    found = bar.among(mark for record in records for mark in _own_marks(record))
    return {
        (record["root_span_id"], record["id"])
        for record in records
        if (found and not found.isdisjoint(_own_marks(record))) or _is_old(record, bar)
    }


def unfit_traces(bar: Bar, traces: Traces, mapped: Reader = labelled) -> set[str]:
    """For samples, which lose nothing by leaving out a trace that only mentions someone who was erased."""
    old = {id for id, spans in traces.items() if any(_is_old(span, bar) for span in spans)}
    return old.union(*(erased_traces(bar, traces, reader, thorough=True) for reader in (mapped, mentioned)))


def erased_traces(bar: Bar, traces: Traces, mapped: Reader, *, thorough: bool = False) -> dict[str, set[str]]:
    """The traces that hold something erased, each with the ids of its records that are someone else's.

    A trace belongs to whom `mapped` reads from it; failing that, to whom its metadata names; failing that, to anyone
    it mentions. A distinctive user id in its metadata always counts.

    `thorough` also goes by short session ids in records without a user, which later sessions may reuse.
    """
    if not bar.has_erasures:
        return {}
    marks = {id: list(_marks_by_record(spans, mapped, thorough)) for id, spans in traces.items()}
    found = bar.among(mark for trace in marks.values() for own in trace for mark in own)
    erased = {}
    for id, spans in traces.items():
        if any(hits := [not found.isdisjoint(own) for own in marks[id]]):
            others = (span for span, hit in zip(spans, hits, strict=True) if not hit)
            theirs = {name for span, hit in zip(spans, hits, strict=True) if hit for name in mapped(span).sessions}
            erased[id] = {span["id"] for span in others if theirs and mapped(span).sessions - theirs}
    return erased


def erased_file_names(project_id: int, names: Iterable[str]) -> set[str]:
    """An uploaded file is not kept, but its name is, and that may hold an id."""
    if not (bar := bar_of(project_id)):
        return set()
    kinds = (Kind.USER, Kind.SESSION, Kind.STRAY_SESSION)
    marks = {name: list(product(kinds, in_file_name(name))) for name in names}
    found = bar.among(mark for own in marks.values() for mark in own)
    return {name for name, own in marks.items() if not found.isdisjoint(own)}


def living_turns(bar: Bar, origins: Iterable[str]) -> set[str]:
    """Those of these record ids that are turns of a stored session."""
    keys = {(bar.project_id, hash64(origin)) for origin in origins}
    stored = {row[0] for row in bulk.lookup(Turn, ("origin",), by=("project_id", "origin_hash"), keys=keys)}
    return stored - {mark[1] for mark in bar.among((Kind.RECORD, origin) for origin in stored)}


def discard(bar: Bar, stream_id: int, traces: Mapping[str, Collection[str]]) -> int:
    """Delete and bar these traces, but for the records named with each and those that are someone else's turns.

    Call under the source's and the stream's lock. Returns how many messages the deleted records had added.
    """
    ids = {hash64(id): id for id in traces}
    rows = _rows(stream_id, ids)
    living = living_turns(bar, (row.origin for row in rows))
    kept = {row for row in rows if row.origin in living or row.origin in traces[ids[row.trace]]}
    shared, doomed = {row.trace for row in kept}, [row for row in rows if row not in kept]
    bar.add({(Kind.RECORD, row.origin) if row.trace in shared else (Kind.TRACE, ids[row.trace]) for row in doomed})
    return _delete(doomed)


def expire(bar: Bar, stream_id: int, trace_hashes: Collection[int]) -> int:
    """Like `discard`, but their age is all that bars them."""
    rows = _rows(stream_id, trace_hashes)
    living = living_turns(bar, (row.origin for row in rows))
    return _delete([row for row in rows if row.origin not in living])


def _rows(stream_id: int, trace_hashes: Collection[int]) -> list[_Row]:
    columns, keys = ("id", "trace_hash", "external_id", "messages"), [(stream_id, hash) for hash in trace_hashes]
    return [_Row(*row) for row in bulk.lookup(InboxRecord, columns, by=("stream_id", "trace_hash"), keys=keys)]


def _delete(rows: Sequence[_Row]) -> int:
    for start in range(0, len(rows), _DELETED_PER_QUERY):
        InboxRecord.objects.filter(pk__in=[row.id for row in rows[start : start + _DELETED_PER_QUERY]]).delete()
    return sum(row.messages for row in rows)


def _is_old(record: Record, bar: Bar) -> bool:
    return bar.cutoff > 0 and bool(record["created"]) and from_iso(record["created"]) < bar.cutoff


def _own_marks(record: Record) -> tuple[Mark, Mark]:
    return (Kind.TRACE, record["root_span_id"]), (Kind.RECORD, record["id"])


def _marks_by_record(spans: Sequence[Record], mapped: Reader, thorough: bool) -> Iterator[list[Mark]]:
    """The marks that would erase each record. One that names no user is taken to be the trace's users'."""
    users: list[frozenset[str]] = []
    sessions: list[frozenset[str]] = []
    for reader in (mapped, labelled, mentioned):
        has_user = any(users)
        if has_user and any(sessions):
            break
        names = [reader(span) for span in spans]
        users = users if has_user else [each.users for each in names]
        sessions = sessions if any(sessions) else [each.sessions for each in names]
    everyone = frozenset[str]().union(*users)
    for span, own_users, own_sessions in zip(spans, users, sessions, strict=True):
        pairs = islice(product(own_users or everyone, own_sessions), _PAIRS_PER_RECORD)
        strays = () if has_user else (id for id in own_sessions if thorough or is_distinctive(id))
        yield [
            *_own_marks(span),
            *((Kind.USER, id) for id in own_users),
            *((Kind.USER, id) for id in labelled(span).users if is_distinctive(id)),
            *((Kind.SESSION, id) for id in own_sessions),
            *((Kind.USERS_SESSION, *pair) for pair in pairs),
            *((Kind.STRAY_SESSION, id) for id in strays),
        ]

"""Finds the records of erased users and sessions, and keeps them and expired ones out of the inbox."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice, product

from apps.connections.providers.records import Record
from apps.conversations.barring import Bar, Kind, Mark, bar_of
from apps.conversations.models import Turn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import from_iso
from apps.streams.models import InboxRecord
from apps.streams.owners import Names, is_distinctive, labelled, mentioned

Reader = Callable[[Record], Names]
Traces = Mapping[str, Sequence[Record]]

_PAIRS_PER_RECORD = 1_000


def turned_away(project_id: int, records: Collection[Record]) -> set[tuple[str, str]]:
    """The trace and id of those that were erased before, or are too old. Call under the stream's lock."""
    if not (bar := bar_of(project_id)):
        return set()
    found = bar.among(mark for record in records for mark in _own_marks(record))
    return {
        (record["root_span_id"], record["id"])
        for record in records
        if (found and not found.isdisjoint(_own_marks(record)))
        or (bar.cutoff > 0 and record["created"] and from_iso(record["created"]) < bar.cutoff)
    }


def fit_to_show(project_id: int, records: Sequence[Record]) -> list[Record]:
    """For samples, which lose nothing by leaving out a trace that only mentions someone who was erased."""
    if not (bar := bar_of(project_id)):
        return list(records)
    traces = defaultdict(list)
    for record in records:
        traces[record["root_span_id"]].append(record)
    unfit = {trace_id for trace_id, _ in turned_away(project_id, records)} | erased_traces(
        bar, traces, mentioned
    ).keys()
    return [record for record in records if record["root_span_id"] not in unfit]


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


def discard(bar: Bar, stream_id: int, traces: Mapping[str, Collection[str]], *, for_good: bool) -> int:
    """Delete these traces, but for the records named with each and those that are turns of a session that stays.

    Call under the source's and the stream's lock. Returns how many messages the deleted records had added.
    """
    by_hash = {hash64(id): id for id in traces}
    columns = ("id", "trace_hash", "external_id", "messages")
    rows = bulk.lookup(InboxRecord, columns, by=("stream_id", "trace_hash"), keys=[(stream_id, h) for h in by_hash])
    keys = {(bar.project_id, hash64(row[2])) for row in rows}
    turns = {row[0] for row in bulk.lookup(Turn, ("origin",), by=("project_id", "origin_hash"), keys=keys)}
    turns -= {mark[1] for mark in bar.among((Kind.RECORD, origin) for origin in turns)}
    shared = {hash for _, hash, id, _ in rows if id in turns or id in traces[by_hash[hash]]}
    doomed = [row for row in rows if row[2] not in turns and row[2] not in traces[by_hash[row[1]]]]
    if for_good:
        bar.add({(Kind.RECORD, id) if hash in shared else (Kind.TRACE, by_hash[hash]) for _, hash, id, _ in doomed})
    for start in range(0, len(doomed), 5_000):
        InboxRecord.objects.filter(pk__in=[row[0] for row in doomed[start : start + 5_000]]).delete()
    return sum(row[3] for row in doomed)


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

"""Removes from the inbox the traces that mapping shows to be of an erased user or session, or too old."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from apps.connections.providers.records import Record
from apps.conversations.barring import Barred, Kind, bar_of
from apps.imports.models import Source
from apps.mappings.engine.compile import compile_mapping
from apps.streams.owners import Names
from apps.streams.screening import Reader, discard, erased_traces, expire
from apps.streams.traces import Entry


def drop_barred(
    source: Source, entries: Sequence[Entry], *, turns: Collection[int], barred: Mapping[int, Barred]
) -> None:
    """`turns` has the ids of the entries that made one, and `barred` those whose turn admission refused."""
    if not (bar := bar_of(source.project_id)):
        return
    bar.add((Kind.RECORD, entry.record["id"]) for entry in entries if barred.get(entry.id) is Barred.ERASED)
    # Admission has spoken for the traces that gave only turns.
    doubtful = {entry.trace_hash for entry in entries} - {entry.trace_hash for entry in entries if entry.id in turns}
    doubtful |= {entry.trace_hash for entry in entries if barred.get(entry.id) is Barred.ERASED}
    traces = defaultdict(list)
    for entry in entries:
        if entry.trace_hash in doubtful:
            traces[entry.record["root_span_id"]].append(entry.record)
    if traces and bar.has_erasures:
        discard(bar, source.pk, erased_traces(bar, traces, identity_reader(source)))
    expired = {entry.trace_hash for entry in entries if barred.get(entry.id) is Barred.EXPIRED}
    expire(bar, source.pk, expired)


def identity_reader(source: Source) -> Reader:
    """Reads a span's user and session wherever the source's mapping has them: the active one, or else the newest."""
    saved = source.mapping() if source.mapping_revision else source.stream.mappings.last()
    rules = compile_mapping(saved.definition).rules if saved else ()

    def values(name: str, record: Record) -> frozenset[str]:
        return frozenset(value for rule in rules if type(value := rule.fields[name].read(record)[0]) is str)

    return lambda record: Names(values("user", record), values("session", record))

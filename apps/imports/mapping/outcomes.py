"""Runs the engine over inbox entries. Nothing is written here."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from apps.connections.models import Kind
from apps.conversations.admission import earlier_messages
from apps.imports.mapping.faults import IMPORT_FAILED, isolating
from apps.imports.models import Source
from apps.mappings.engine.compile import CompiledMapping, compile_mapping
from apps.mappings.engine.outcomes import Disposition, Earlier, Outcome, Trace
from apps.mappings.engine.run import map_records
from apps.streams.traces import Entry, Loaded

_FAILED = Outcome(disposition=Disposition.HELD, errors=(IMPORT_FAILED,))


def outcomes_of(
    source: Source,
    targets: Sequence[Entry],
    loaded: Loaded,
    *,
    now: float,
    unread_before: float = 0,
    append_late: bool = False,
    afresh: bool = False,
) -> list[Outcome]:
    """Each target is mapped with the revision that it names. `afresh` ignores the histories already stored.

    An event older than `unread_before` keeps waiting for a gap, however long it has been here.
    """
    traces = {id: Trace(spans, id not in loaded.partial) for id, spans in loaded.spans.items()}
    earlier: Earlier = (lambda keys: {}) if afresh else partial(earlier_messages, source.project_id)

    def run(mapping: CompiledMapping, entries: Sequence[Entry]) -> list[Outcome]:
        return map_records(
            mapping,
            [entry.record for entry in entries],
            traces,
            earlier=earlier,
            now=now,
            final=source.stream.connection.provider == Kind.FILE and not unread_before,
            append_late=append_late,
            first_seen={
                entry.record["id"]: now + 1 if (entry.created_at or 0) < unread_before else entry.first_seen_at
                for entry in entries
            },
        )

    by_revision = defaultdict(list)
    for entry in targets:
        by_revision[entry.mapping_revision].append(entry)
    outcomes: dict[int, Outcome | None] = {}
    for revision, entries in by_revision.items():
        results = isolating(partial(run, compile_mapping(source.mapping(revision).definition)), entries)
        outcomes.update(zip((entry.id for entry in entries), results, strict=True))
    return [outcomes[entry.id] or _FAILED for entry in targets]

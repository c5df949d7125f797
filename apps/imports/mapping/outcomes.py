"""Runs the engine over inbox entries. Nothing is written here."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from apps.connections.models import Kind
from apps.conversations.admission import earlier_messages
from apps.imports.models import Source
from apps.mappings.engine.compile import compile_mapping
from apps.mappings.engine.outcomes import Earlier, Outcome, Trace
from apps.mappings.engine.run import map_records
from apps.streams.inbox import Entry


def traces_of(entries: Sequence[Entry]) -> dict[str, Trace]:
    spans = defaultdict(list)
    for entry in entries:
        spans[entry.record["root_span_id"]].append(entry.record)
    return {id: Trace(records) for id, records in spans.items()}


def outcomes_of(
    source: Source,
    targets: Sequence[Entry],
    traces: dict[str, Trace],
    *,
    now: float,
    append_late: bool = False,
    afresh: bool = False,
) -> list[Outcome]:
    """Each target is mapped with the revision that it names. `afresh` ignores the histories already stored."""
    by_revision = defaultdict(list)
    for entry in targets:
        by_revision[entry.mapping_revision].append(entry)
    earlier: Earlier = (lambda keys: {}) if afresh else partial(earlier_messages, source.project_id)

    outcomes: dict[int, Outcome] = {}
    for revision, entries in by_revision.items():
        results = map_records(
            compile_mapping(source.mapping(revision).definition),
            [entry.record for entry in entries],
            traces,
            earlier=earlier,
            now=now,
            final=source.stream.connection.provider == Kind.FILE,
            append_late=append_late,
            first_seen={entry.record["id"]: entry.first_seen_at for entry in entries},
        )
        outcomes.update(zip((entry.id for entry in entries), results, strict=True))
    return [outcomes[entry.id] for entry in targets]

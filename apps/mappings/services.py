import time
from typing import Any

from django.db import transaction

from apps.connections.providers.records import Record
from apps.connections.services import record_change
from apps.core.errors import Conflict, InvalidInput, check_revision
from apps.mappings.engine import preview as previews
from apps.mappings.engine.compile import compile_mapping
from apps.mappings.engine.outcomes import Trace
from apps.mappings.engine.pointers import Pointer, children
from apps.mappings.engine.propose import propose
from apps.mappings.language import expand_definition
from apps.mappings.models import MappingRevision
from apps.streams.models import Sample, Stream, lock_stream
from apps.streams.sampling.services import evidence_of

Definition = dict[str, Any]


def draft_mapping(stream: Stream) -> MappingRevision:
    """The newest revision; before the first save, an unsaved revision 0 with the default pointers."""
    return stream.mappings.last() or MappingRevision(stream=stream, revision=0, definition=expand_definition({}))


def validated_revision(stream: Stream) -> int | None:
    return stream.mappings.filter(validated=True).values_list("revision", flat=True).last()


def validated_mapping(stream: Stream, revision: int) -> MappingRevision:
    if mapping := stream.mappings.filter(revision=revision, validated=True).first():
        return mapping
    raise Conflict(f"Mapping revision {revision} has not been validated on a sample.", code="mapping_not_validated")


@transaction.atomic
def save_mapping(stream: Stream, *, expected_revision: int, definition: Definition, **notes: Any) -> MappingRevision:
    """`definition` is already expanded. A running source keeps its own revision."""
    lock_stream(stream.pk)
    _current(stream, expected_revision)
    record_change(stream.connection, "mapping.saved", revision=expected_revision + 1)
    return stream.mappings.create(revision=expected_revision + 1, definition=definition, **notes)


def initialize_mapping(stream: Stream, *, expected_revision: int, sample: Sample) -> MappingRevision:
    """Propose a mapping from the sample's own evidence, and save it."""
    _current(stream, expected_revision)
    proposal = propose(*engine_input(sample))
    return save_mapping(
        stream,
        expected_revision=expected_revision,
        definition=expand_definition(proposal.definition),
        rule_evidence=proposal.rule_evidence,
        warnings=proposal.warnings,
        example_ids=proposal.example_ids,
    )


def upgrade_mapping(stream: Stream, *, expected_revision: int) -> MappingRevision:
    """Version 2 only adds to version 1, so results stay the same."""
    current = _current(stream, expected_revision)
    if current.definition["version"] > 1:
        return current
    return save_mapping(
        stream,
        expected_revision=expected_revision,
        definition=current.definition | {"version": 2},
        rule_evidence=current.rule_evidence,
        example_ids=current.example_ids,
    )


def preview_mapping(
    stream: Stream, *, expected_revision: int, sample: Sample, definition: Definition | None = None
) -> dict[str, Any]:
    """What the saved draft, or an unsaved definition, makes of the sample. Writes nothing."""
    current = _current(stream, expected_revision)
    mapping = compile_mapping(definition or current.definition)
    return {**previews.preview(mapping, *engine_input(sample), now=time.time()), "mapping_revision": current.revision}


def validate_mapping(stream: Stream, *, expected_revision: int, sample: Sample, sample_digest: str) -> MappingRevision:
    if not expected_revision:
        raise Conflict("Save the mapping before validating it.", code="mapping_not_saved")
    result = preview_mapping(stream, expected_revision=expected_revision, sample=sample)
    check_sample_digest(result["sample_digest"], given=sample_digest)
    if conflicted := [rule["rule_name"] for rule in result["rule_coverage"] if rule["conflicted"]]:
        raise InvalidInput(
            f"Some records match more than one rule ({', '.join(conflicted)}). Narrow the rules' conditions.",
            code="rule_conflict",
        )
    if not result["ready"]:
        raise InvalidInput(
            "No record of the sample becomes a turn with this mapping. The preview says why.", code="no_ready_records"
        )
    with transaction.atomic():
        check_revision("stream", given=sample.stream_revision, current=lock_stream(stream.pk).revision)
        mapping = _current(stream, expected_revision)
        if not mapping.validated:
            record_change(stream.connection, "mapping.validated", revision=mapping.revision)
        mapping.validated = True
        mapping.save(update_fields=["validated"])
    return mapping


def check_sample_digest(actual: str, *, given: str) -> None:
    if given != actual:
        raise Conflict("The sample_digest is not this sample's. Preview it again.", code="stale_sample")


def engine_input(sample: Sample) -> tuple[list[Record], dict[str, Trace]]:
    evidence = evidence_of(sample)
    return evidence.records, {id: Trace(trace.records, not trace.code) for id, trace in evidence.traces.items()}


def metadata_keys(definition: Any) -> set[str]:
    """The metadata keys that any pointer of the definition starts from."""
    if type(definition) is str and definition.startswith("/metadata/"):
        return {Pointer(definition).keys[1]}
    return {key for _, child in children(definition) for key in metadata_keys(child)}


def _current(stream: Stream, expected_revision: int) -> MappingRevision:
    current = draft_mapping(stream)
    check_revision("mapping", given=expected_revision, current=current.revision)
    return current

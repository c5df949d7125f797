"""Held records: why they are held, their evidence, and retrying chosen ones."""

import time
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet

from apps.connections.services import record_change
from apps.core.errors import Conflict, InvalidInput, NotFound, TooLarge, check_revision
from apps.core.hashing import digest
from apps.core.ids import row_id
from apps.imports.backfill import CANCELLED, settle
from apps.imports.locking import changing
from apps.imports.mapping.faults import IMPORT_FAILED
from apps.imports.mapping.outcomes import outcomes_of
from apps.imports.mapping.receipts import store_outcomes
from apps.imports.models import Source, SourceState
from apps.mappings.engine.outcomes import Disposition, Outcome
from apps.mappings.engine.reasons import Reason, explain
from apps.mappings.services import validated_mapping
from apps.streams.models import PENDING_STATES, InboxRecord, State
from apps.streams.packing import unpack
from apps.streams.sampling.evidence import SPANS_PER_TRACE
from apps.streams.traces import MAX_TRACE_BYTES, Entry, load_traces

_EXCERPT = 2_000
_RETRIED_BYTES = 64 * 2**20
_OWN_REASONS = {
    CANCELLED: Reason("The history import was cancelled", "Raise the history limit before cancelling to keep these."),
    IMPORT_FAILED: Reason("Turnlight failed on this record", "The server's log has the error. Retry after an upgrade."),
}


class ReasonCount(NamedTuple):
    code: str
    records: int
    reason: Reason


def reason_for(code: str) -> Reason:
    return _OWN_REASONS.get(code) or explain(code)


def held_records(source: Source, *, reason: str = "", state: State = State.HELD) -> QuerySet[InboxRecord]:
    records = source.stream.records.filter(state=state).defer("evidence").order_by("id")
    return records.filter(reason=reason) if reason else records


def reason_counts(source: Source, state: State = State.HELD) -> list[ReasonCount]:
    """Records in this state by their main reason, the commonest first."""
    rows = (
        source.stream.records.filter(state=state).values_list("reason").annotate(n=Count("id")).order_by("-n", "reason")
    )
    return [ReasonCount(code, count, reason_for(code)) for code, count in rows]


def held_record(source: Source, id: int | str) -> InboxRecord:
    if not (found := source.stream.records.filter(state=State.HELD, pk=row_id(id)).first()):
        raise NotFound(f"Record {str(id)[:40]} is not among this source's held records.", code="record_not_held")
    return found


def evidence_of(record: InboxRecord) -> dict[str, Any]:
    """The record with the other stored spans of its trace, in the form that a sample gives."""
    others = InboxRecord.objects.filter(stream_id=record.stream_id, trace_hash=record.trace_hash).exclude(pk=record.pk)
    sizes = dict(others.values_list("id", "size")[: SPANS_PER_TRACE + 1])
    shown = [id for id, total in zip(sizes, accumulate(sizes.values()), strict=True) if total <= MAX_TRACE_BYTES]
    evidence = InboxRecord.objects.filter(pk__in=shown[:SPANS_PER_TRACE]).order_by("id")
    spans = [unpack(packed) for packed in evidence.values_list("evidence", flat=True)]
    code = "span_limit" if len(spans) < len(sizes) else None
    context = {"status": "partial" if code else "complete", "code": code, "records": spans}
    return {**unpack(record.evidence), "related_context": context}


class RetryPlan(NamedTuple):
    targets: list[Entry]
    outcomes: list[Outcome]
    digest: str

    def describe(self) -> dict[str, Any]:
        records = [_describe(entry, outcome) for entry, outcome in zip(self.targets, self.outcomes, strict=True)]
        dispositions = [record["disposition"] for record in records]
        counts = {name: dispositions.count(name) for name in ("ready", "held", "excluded")}
        return {"records": records, **counts, "preview_digest": self.digest}


def plan_retry(
    source: Source, *, revision: int, mapping_revision: int, record_ids: Sequence[str], append_late: bool
) -> RetryPlan:
    """What the active mapping, or any validated one, would make of these held records."""
    check_revision("source", given=revision, current=source.revision)
    if source.state not in (SourceState.ACTIVE, SourceState.PAUSED):
        raise Conflict(f"The source is {source.state}, so its records cannot be retried.")
    if mapping_revision != source.mapping_revision:
        validated_mapping(source.stream, mapping_revision)
    chosen = [held_record(source, id) for id in dict.fromkeys(record_ids)]
    loaded = load_traces(source.pk, [(record.trace_hash, record.pk) for record in chosen], max_bytes=_RETRIED_BYTES)
    by_id = {entry.id: entry for entry in loaded.entries}
    if any(record.pk not in by_id for record in chosen):
        raise TooLarge("These records' traces are too large to retry together. Choose fewer, or retry all.")
    targets = [by_id[id] for id in dict.fromkeys(record.pk for record in chosen)]
    for entry in targets:
        entry.mapping_revision = mapping_revision
    outcomes = outcomes_of(source, targets, loaded, now=time.time(), append_late=append_late)
    results = sorted(
        (entry.id, entry.digest, outcome.errors, outcome.turn) for entry, outcome in zip(targets, outcomes, strict=True)
    )
    return RetryPlan(targets, outcomes, digest([source.pk, revision, mapping_revision, append_late, results]))


def retry_held(source: Source, *, revision: int, preview_digest: str | None, **selection: Any) -> dict[str, Any]:
    """Do exactly what the preview showed, or nothing."""
    if preview_digest is None:
        raise InvalidInput("A retry needs the preview_digest from retry-preview.", code="preview_required")
    with changing(source, revision=revision) as source:
        plan = plan_retry(source, revision=revision, **selection)
        if plan.digest != preview_digest:
            raise Conflict("The records or the selection have changed. Preview the retry again.", code="stale_preview")
        receipts = store_outcomes(source, plan.targets, plan.outcomes, now=time.time())
        settle(source)
        record_change(source.stream.connection, "source.records_retried", records=len(plan.targets))
    answer = plan.describe()
    for record in answer["records"]:
        state = State(receipts[int(record["id"])].state)
        record["state"] = "pending" if state in PENDING_STATES else state.name.lower()
    return answer


def _describe(entry: Entry, outcome: Outcome) -> dict[str, Any]:
    turn = outcome.turn if outcome.disposition is Disposition.READY else None
    return {
        "id": str(entry.id),
        "record_id": entry.record["id"],
        "disposition": "held" if outcome.disposition is Disposition.PENDING else outcome.disposition.value,
        "errors": list(outcome.errors),
        "user": turn.user_id if turn else "",
        "session": turn.session_id if turn else "",
        "messages": [
            {"role": one.role, "content": one.content[:_EXCERPT]} for one in (turn.messages[-20:] if turn else ())
        ],
    }

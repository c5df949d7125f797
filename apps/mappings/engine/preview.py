"""What a mapping would make of a sample, and why."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT, MAX_ID_LENGTH, USER, NewMessage
from apps.core.hashing import digest

from .compile import SPOKEN_FIELDS, CompiledMapping, Field, Rule
from .guidance import field_guidance
from .history import CHECKED_LAYOUTS, reconcile
from .layouts import MAX_MESSAGES
from .outcomes import Trace
from .pointers import Pointer
from .reading import Reading
from .references import MAX_REFERENCES
from .run import read_each
from .values import MAX_BLOCKS, MAX_TEXT_LENGTH, Fault, shortened

SHOWN_TEXT = 2_000
SHOWN_TOOL_TEXT = 300
SHOWN_MESSAGES = 20
SHOWN_ITEMS = 20

_LIMITS = (MAX_TEXT_LENGTH, MAX_BLOCKS, MAX_ID_LENGTH, MAX_MESSAGES, MAX_REFERENCES)


def preview(
    mapping: CompiledMapping, records: Sequence[Record], traces: Mapping[str, Trace], *, now: float
) -> dict[str, Any]:
    """A PreviewResult without its `mapping_revision`, as if the sample were imported into an empty project."""
    readings = list(read_each(mapping, records, traces))
    reconcile(readings, earlier=lambda sessions: {}, now=now, final=True, append_late=False, first_seen={})
    proposals = [_turn_proposal(reading, mapping) for reading in readings]
    counts = Counter(proposal["disposition"] for proposal in proposals)
    blockers = Counter(code for each in proposals if each["disposition"] == "held" for code in each["errors"])
    turns = [reading.turn for reading in readings if reading.turn and not reading.errors]
    definition = mapping.definition
    return {
        "field_guidance": field_guidance(mapping, readings),
        "records": proposals,
        "ready": counts["ready"],
        "held": counts["held"],
        "excluded": counts["excluded"],
        "sourceRecords": len(records),
        "messages": len({(turn.user_id, turn.session_id, each.key) for turn in turns for each in turn.messages}),
        "sample_digest": sample_digest(records, traces),
        "mapping_digest": digest(definition),
        "policy_digest": digest([definition["unmatched"], definition["evaluation_only"], _LIMITS]),
        "blockers": [{"code": code, "count": count} for code, count in blockers.most_common()],
        "rule_coverage": [_coverage(rule, readings, proposals) for rule in mapping.rules],
        "advisory": True,
    }


def sample_digest(records: Sequence[Record], traces: Mapping[str, Trace]) -> str:
    """Changes with the content of the records or of their traces, and not with their order."""

    def in_order(spans: Sequence[Record]) -> list[Record]:
        return sorted(spans, key=lambda span: span["id"])

    ids = {record["id"] for record in records}
    context = {
        trace_id: [trace.complete, in_order([span for span in trace.records if span["id"] not in ids])]
        for trace_id, trace in traces.items()
    }
    return digest([in_order(records), context])


def _turn_proposal(reading: Reading, mapping: CompiledMapping) -> dict[str, Any]:
    outcome = reading.outcome(final=True)
    rule = reading.rules[0] if len(reading.rules) == 1 else None
    messages = [] if reading.excluded else reading.messages
    values = {name: value for name, (value, _) in reading.values.items() if type(value) is str}
    values |= {name: field.constant for name, field in rule.fields.items() if field.constant} if rule else {}
    said = {message.role: message.content for message in messages}
    capture, learnings = reading.captured
    ready = outcome.turn is not None
    return {
        "id": reading.record["id"],
        "messageId": reading.speaker["span_id"],
        **{name: values.get(name, "") for name in ("user", "session", "version", "source")},
        "input": shortened(said.get(USER) or values.get("input", ""), SHOWN_TEXT),
        "output": shortened(said.get(AGENT) or values.get("output", ""), SHOWN_TEXT),
        "references": [{"kind": use.kind, "learning_id": use.learning_id} for use in learnings[:SHOWN_ITEMS]],
        "capture": capture,
        "diagnostics": _diagnostics(reading, rule, messages),
        "errors": list(outcome.errors),
        "provenance": _provenance(reading, rule) if rule else {},
        "messages": [_message(message) for message in messages[-SHOWN_MESSAGES:]],
        "disposition": outcome.disposition.value,
        "evaluation_readiness": "not_ready" if not ready else "ready" if values.get("version") else "unknown_version",
        "learning_eligibility": _learning_eligibility(ready, capture, mapping),
        "rule_name": rule.name if rule else "",
        "history": _history(reading, rule, messages) if rule and rule.turn_layout in CHECKED_LAYOUTS else {},
    }


def _message(message: NewMessage) -> dict[str, Any]:
    return {
        "role": message.role,
        "content": shortened(message.content, SHOWN_TEXT),
        "created_at": message.created_at or None,
        "shadow_content": shortened(message.shadow, SHOWN_TEXT),
        "tool_calls": [
            {key: shortened(text, SHOWN_TOOL_TEXT) for key, text in call.items()}
            for call in message.tool_calls[:SHOWN_ITEMS]
        ],
    }


def _diagnostics(reading: Reading, rule: Rule | None, messages: list[NewMessage]) -> list[str]:
    notes = list(reading.diagnostics)
    if reading.captured[0] not in ("missing", "empty", "valid"):
        notes.append(f"references_{reading.captured[0]}")
    if reading.record["error"] and not reading.excluded and "span_failed" not in reading.errors:
        notes.append("span_failed")
    if rule and rule.version < 3 and any(_needs_opening(reading, field) for field in rule.fields.values()):
        notes.append("path_enters_json_text")
    is_long = len(messages) > SHOWN_MESSAGES or len(reading.captured[1]) > SHOWN_ITEMS
    if is_long or any(len(message.content) > SHOWN_TEXT for message in messages):
        notes.append("preview_shortened")
    return notes


def _needs_opening(reading: Reading, field: Field) -> bool:
    if reading.values.get(field.name, (None,))[0] is not Fault.MISSING or not (span := reading.span_of(field)):
        return False
    return any(pointer.get(span) is None and Pointer(pointer.path).get(span) is not None for pointer in field.pointers)


def _provenance(reading: Reading, rule: Rule) -> dict[str, str]:
    """For each field that found something, its scope and the path that found it."""
    found = {name: "constant" for name, field in rule.fields.items() if field.constant}
    for name, (_, pointer) in reading.values.items():
        scope = rule.fields[name].scope
        if scope == "current" and reading.speaker is not reading.record and name in SPOKEN_FIELDS:
            scope = "root"
        if pointer:
            found[name] = f"{scope}:{pointer.path}"
    listed = rule.event_message if rule.turn_layout == "message_event" else rule.messages
    if listed and rule.turn_layout != "span" and reading.messages:
        found["messages"] = f"{'current' if reading.speaker is reading.record else 'root'}:{listed.path}"
    return found


def _learning_eligibility(ready: bool, capture: str, mapping: CompiledMapping) -> dict[str, Any]:
    """Whether the turn can count towards what is known of each learning."""
    obstacles = {
        "not_ready": not ready,
        "evaluation_only": mapping.definition["evaluation_only"],
        f"references_{capture}": capture not in ("valid", "empty"),
    }
    reasons = [code for code, applies in obstacles.items() if applies]
    return {"eligible": not reasons, "reasons": reasons}


def _history(reading: Reading, rule: Rule, messages: list[NewMessage]) -> dict[str, Any]:
    return {
        "layout": rule.turn_layout,
        "branch": shortened(reading.branch, MAX_ID_LENGTH),
        "sequence": reading.sequence,
        "messages": len(messages),
        "new": 0 if reading.errors else len(messages) - reading.already_known,
        "known": reading.already_known,
    }


def _coverage(rule: Rule, readings: list[Reading], proposals: list[dict[str, Any]]) -> dict[str, Any]:
    matched = [(each, proposal) for each, proposal in zip(readings, proposals, strict=True) if rule in each.rules]
    counts = Counter(proposal["disposition"] for _, proposal in matched)
    return {
        "rule_name": rule.name,
        "matched": len(matched),
        "conflicted": sum(len(reading.rules) > 1 for reading, _ in matched),
        **{disposition: counts[disposition] for disposition in ("ready", "held", "excluded")},
    }

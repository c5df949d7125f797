"""Records in, outcomes out. Preview, import and retry all come through here."""

from collections.abc import Iterable, Mapping

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT, NewMessage, NewTurn

from .compile import CompiledMapping, Rule
from .history import CHECKED_LAYOUTS, reconcile
from .layouts import LAYOUTS
from .matching import choose_rule
from .outcomes import Earlier, Outcome, Trace
from .reading import Reading
from .references import NOT_CAPTURED
from .scores import scores_of
from .spans import SpanTree
from .tools import tool_calls


def map_records(
    mapping: CompiledMapping,
    records: Iterable[Record],
    traces: Mapping[str, Trace],
    *,
    earlier: Earlier,
    now: float,
    final: bool,
    append_late: bool = False,
    first_seen: Mapping[str, float] | None = None,
) -> list[Outcome]:
    """One outcome for each record, in order. With `final`, nothing more is expected, so nothing is left pending."""
    readings = read_records(
        mapping, records, traces, earlier=earlier, now=now, final=final, append_late=append_late, first_seen=first_seen
    )
    return [reading.outcome(final=final) for reading in readings]


def read_records(
    mapping: CompiledMapping,
    records: Iterable[Record],
    traces: Mapping[str, Trace],
    *,
    earlier: Earlier,
    now: float,
    final: bool,
    append_late: bool = False,
    first_seen: Mapping[str, float] | None = None,
) -> list[Reading]:
    trees: dict[str, SpanTree] = {}
    readings, to_check = [], []
    for record in records:
        trace_id = record["root_span_id"]
        tree = trees.get(trace_id)
        if tree is None:
            tree = trees[trace_id] = SpanTree(traces.get(trace_id) or Trace([record], complete=False))
        reading = Reading(record, tree)
        readings.append(reading)
        if "unreadable" in record["native"]:
            reading.hold("unreadable_record")
        elif not record["is_root"] and record["id"] in tree.scoring:
            reading.exclude("scorer_span")
        elif rule := choose_rule(mapping, reading):
            _read_turn(reading, rule)
            if rule.turn_layout in CHECKED_LAYOUTS:
                to_check.append(reading)
    reconcile(to_check, earlier=earlier, now=now, final=final, append_late=append_late, first_seen=first_seen or {})
    return readings


def _read_turn(reading: Reading, rule: Rule) -> None:
    fields = rule.fields
    user = reading.required(fields["user"])
    session = reading.required(fields["session"])
    time = reading.required(fields["timestamp"])
    reading.required(fields["completion"])
    messages = reading.messages = LAYOUTS[rule.turn_layout](reading, rule, time or 0.0)
    version = reading.optional(fields["version"])
    source = reading.optional(fields["source"])
    for message in reversed(messages):
        if message.role == AGENT:
            _complete_reply(message, reading, rule)
            break
    # A tool's event is excluded, yet its turn, with no messages, shows that its sequence number is no gap.
    if not reading.errors or (reading.errors == ("internal_message",) and user and session):
        record, tree = reading.record, reading.tree
        reading.turn = NewTurn(
            origin=record["id"],
            user_id=user,
            session_id=session,
            created_at=time,
            messages=messages,
            trace_id=record["root_span_id"],
            agent_version=version,
            source=source,
            scores=scores_of(reading.speaker, tree if len(tree.spans) > 1 else None),
        )


def _complete_reply(reply: NewMessage, reading: Reading, rule: Rule) -> None:
    if not reply.learnings and (captured := reading.references(rule)) is not NOT_CAPTURED:
        reading.captured = captured
        reply.learnings = captured[1]
    if "shadow" in rule.fields:
        reply.shadow = reading.optional(rule.fields["shadow"])
    if not reading.errors:
        reply.tool_calls = tool_calls(reading, rule, reply.tool_calls)

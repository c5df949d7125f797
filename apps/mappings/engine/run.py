"""Records in, outcomes out. Preview, import and retry all come through here."""

from collections.abc import Iterable, Iterator, Mapping

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT, NewMessage, NewTurn

from .compile import CompiledMapping, Rule
from .history import needs_checking, reconcile
from .layouts import LAYOUTS
from .matching import choose_rule
from .outcomes import Earlier, Outcome, Trace
from .reading import Reading
from .references import NOT_CAPTURED
from .scores import scores_of
from .spans import SpanTree, is_trace_row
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
    outcomes: list[Outcome] = []
    to_check: dict[int, Reading] = {}
    # Readings are dropped as soon as they can be: keeping a page of them doubles the garbage collector's work.
    for reading in read_each(mapping, records, traces):
        if needs_checking(reading):
            to_check[len(outcomes)] = reading
        outcomes.append(reading.outcome(final=final))
    reconcile(
        to_check.values(), earlier=earlier, now=now, final=final, append_late=append_late, first_seen=first_seen or {}
    )
    for place, reading in to_check.items():
        outcomes[place] = reading.outcome(final=final)
    return outcomes


def read_each(mapping: CompiledMapping, records: Iterable[Record], traces: Mapping[str, Trace]) -> Iterator[Reading]:
    """Each record as far as its trace can tell. Histories and events still have to be reconciled."""
    trees: dict[str, SpanTree] = {}
    for record in records:
        trace_id = record["root_span_id"]
        tree = trees.get(trace_id) or SpanTree(traces.get(trace_id) or Trace([record], complete=False))
        if len(tree.spans) > 1:
            trees[trace_id] = tree
        reading = Reading(record, tree)
        if "unreadable" in record["native"]:
            reading.hold("unreadable_record")
        elif not record["is_root"] and record["id"] in tree.scoring:
            reading.exclude("scorer_span")
        elif record["output"] is None and is_trace_row(record) and len(tree.roots) > 1:
            reading.exclude("outer_level")
        elif rule := choose_rule(mapping, reading):
            _read_turn(reading, rule, mapping)
        yield reading


def _read_turn(reading: Reading, rule: Rule, mapping: CompiledMapping) -> None:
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
            evaluation_only=mapping.definition["evaluation_only"],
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

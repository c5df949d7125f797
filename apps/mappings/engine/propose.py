"""A mapping worked out from a sample, without a model."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct

from apps.connections.providers.records import Record

from .inference.conditions import in_words, meeting, separate
from .inference.drafts import Draft, add_identities, chat_draft, event_draft, span_draft, table_of
from .inference.identities import Table
from .inference.sample import Span, sampled_spans
from .inference.texts import PLAUSIBLE, Source, text_candidates
from .inference.turns import Plan, find_turns
from .outcomes import Trace
from .pointers import Pointer

_MAX_RULES = 10
_MAX_EXAMPLES = 5
_MAX_NAME_LENGTH = 90
_LASTING = ("/is_root", "/native/format")


class Proposal(Struct):
    definition: dict[str, Any]
    """Without the defaults, which the serializer fills in."""

    rule_evidence: dict[str, str]
    """Why each choice was made, under `RULE` for the spans and `RULE.FIELD` for a field."""

    warnings: list[str]
    example_ids: list[str]
    """Spans that are turns, the selected records among them first."""


def propose(records: Sequence[Record], traces: Mapping[str, Trace]) -> Proposal:
    spans = sampled_spans(records, traces)
    chats = [span for span in spans if span.record["native"].get("format") == "chat"]
    traced = [span for span in spans if span.record["native"].get("format") != "chat"]
    plans = _merged(find_turns(traced))
    drafts, warnings = _with_conditions([span_draft(plan) for plan in plans], plans, spans)
    if not drafts and (events := event_draft(traced)):
        drafts.append(events)
    drafts += [chat_draft(chats)] if chats else []
    if not drafts:
        return _blank(traced)
    definition: dict[str, Any] = {"rules": [], "unmatched": "excluded"}
    if any(draft.needs_version_3() for draft in drafts):
        definition["version"] = 3
    if _may_miss_turns(drafts, spans):
        definition["hold_lookalikes"] = True
    evidence: dict[str, str] = {}
    for draft in drafts:
        name = _name(draft, evidence)
        definition["rules"].append(draft.rule(name))
        evidence[name] = _why_these_spans(draft)
        evidence |= {f"{name}.{field}": why for field, why in draft.evidence.items()}
        warnings += [f"{name}: {warning}" if len(drafts) > 1 else warning for warning in draft.warnings]
    warnings += _traces_left_out(drafts, spans)
    selected = {record["id"] for record in records}
    turns = [draft.turns[place] for place in range(_MAX_EXAMPLES) for draft in drafts if place < len(draft.turns)]
    examples = sorted((turn.record["id"] for turn in turns), key=lambda id: id not in selected)
    return Proposal(definition, evidence, warnings, examples[:_MAX_EXAMPLES])


def _merged(plans: list[Plan]) -> list[Plan]:
    """Join the plans that one rule can read. The largest come first."""
    if len(plans) < 2:
        return plans
    groups: list[tuple[Plan, list[Any]]] = []
    for plan in sorted(plans, key=lambda plan: -len(plan.turns)):
        table = table_of(plan)
        places = [
            found[0].source.scope + found[0].source.path if found else None
            for found in (table.sessions(), table.users(None))
        ]
        first = plan.turns[0]
        level = "root" if first.record["is_root"] and first.kind != "llm" else first.kind
        traits = [plan.question.source, plan.answer.source, level, *places]
        for group, shared in groups:
            if all(None in pair or pair[0] == pair[1] for pair in zip(traits, shared, strict=True)):
                group.turns, group.alike = group.turns + plan.turns, list({*group.alike, *plan.alike})
                break
        else:
            groups.append((plan, traits))
    return [plan for plan, _ in groups]


def _with_conditions(drafts: list[Draft], plans: list[Plan], spans: list[Span]) -> tuple[list[Draft], list[str]]:
    """Give each draft its conditions, and keep those that no other draft's spans meet."""
    kept: list[Draft] = []
    matched: set[Span] = set()
    left_out = 0
    for draft, plan in zip(drafts, plans, strict=True):
        own = {*draft.turns, *draft.alike}
        others = [span for span in spans if span not in own or span in matched]
        draft.when, strays = separate(draft.turns, others, plan.own_path)
        matching = meeting(draft.when, spans)
        if len(kept) == _MAX_RULES - 1 or not matched.isdisjoint(matching):
            left_out += len(draft.turns)
            continue
        kept.append(draft)
        matched.update(matching)
        if strays:
            draft.warnings.append(
                f"Nothing tells the turns from other sampled spans ({len(strays)}), such as {strays[0].record['id']}. "
                "Check the preview, and name or tag the span of a turn if it shows extra ones."
            )
    warning = f"{left_out} sampled spans look like turns of another shape, but got no rule. Check the preview."
    return kept, [warning] if left_out else []


def _may_miss_turns(drafts: list[Draft], spans: list[Span]) -> bool:
    """Whether the rules lean on names or prompts that may change, and no sampled look-alike is left out on purpose."""
    if all(condition["path"] in _LASTING for draft in drafts for condition in draft.when):
        return False
    used = {span.trace for draft in drafts for span in meeting(draft.when, spans)}
    texts = [[draft.sources[field] for field in ("input", "output") if field in draft.sources] for draft in drafts]
    return not any(
        sources and all(type(source.read(span)) is str for source in sources)
        for span in spans
        if span.trace not in used
        for sources in texts
    )


def _traces_left_out(drafts: list[Draft], spans: list[Span]) -> list[str]:
    used = {span.trace for draft in drafts for span in (*draft.turns, *draft.alike)}
    tops = {span.trace: span for span in reversed(spans) if span.trace not in used}
    if not tops:
        return []
    name = Counter(span.name[:_MAX_NAME_LENGTH] for span in tops.values()).most_common(1)[0][0]
    example = f", most often “{name}”" if name else ""
    return [f"No turn was found in {len(tops)} of {len(tops) + len(used)} sampled traces{example}."]


def _name(draft: Draft, taken: Mapping[str, str]) -> str:
    names = {span.name.strip()[:_MAX_NAME_LENGTH] for span in draft.turns}
    is_chat = draft.settings.get("turn_layout") == "turn_array"
    name = "Chat log" if is_chat else (len(names) == 1 and names.pop()) or "Turn"
    numbered = (f"{name} ({number})" for number in range(2, _MAX_RULES + 2))
    return next(each for each in (name, *numbered) if each not in taken)


def _why_these_spans(draft: Draft) -> str:
    test = " and ".join(map(in_words, draft.when))
    if draft.settings.get("turn_layout") == "turn_array":
        return f"{len(draft.turns)} sampled records come from a chat log."
    if draft.settings.get("turn_layout") == "message_event":
        return f"{len(draft.turns)} sampled spans each hold one numbered message. A span is taken for one when {test}."
    return (
        f"{len(draft.turns)} sampled spans are the outermost that hold both the user's words and the reply. "
        f"A span is taken for one of them when {test}."
    )


def _blank(spans: list[Span]) -> Proposal:
    """A rule with what could be found, so that the records are held in sight until someone maps the rest."""
    tops = [span for span in spans if not span.parent][:50]
    draft = Draft(tops)
    if tops:
        draft.when = separate(tops, [span for span in spans if span.parent], "/id")[0]
        add_identities(draft, Table(tops))
    for field in ("input", "output"):
        draft.take(field, next((each for each in text_candidates(tops, field) if each.score >= PLAUSIBLE), None))
        if field not in draft.sources and any(Pointer(f"/{field}").is_withheld(span.record) for span in tops):
            draft.choose(field, Source(f"/{field}"), "The provider sent a link in place of this value.")
    lacks = {"input": "the user's words", "output": "the agent's reply"}
    missing = " or ".join(words for field, words in lacks.items() if field not in draft.sources)
    problem = f"No sampled span holds {missing} in a form that was recognised."
    problem = problem if missing else "The texts that were chosen may not be a question and its reply."
    advice = "Pick the values in the editor, or check that the SDK is set to log message content."
    warnings = [f"{problem} {advice}" if spans else "The sample has no spans to learn from.", *draft.warnings]
    definition = {"rules": [draft.rule("Turn")], "unmatched": "excluded"}
    evidence = {f"Turn.{field}": why for field, why in draft.evidence.items()}
    return Proposal(
        definition | ({"version": 3} if draft.needs_version_3() else {}),
        {"Turn": "No span is clearly a turn, so the top span of each trace is taken for one.", **evidence},
        warnings,
        [span.record["id"] for span in tops[:_MAX_EXAMPLES]],
    )

"""Which spans are turns: the outermost that hold both texts, and among rivals those that behave like a conversation."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct, field, structs

from apps.conversations.turns import AGENT

from ..spans import has_ended, started
from ..values import Fault
from .sample import SampledTrace, Span
from .texts import CONVINCING, Candidate, is_prose, text_candidates

_EXAMINED = 50
_MAX_FAMILIES = 1_000
_MAX_SHAPES = 4
_VARIABLE = re.compile(r"\S*\d\S*")


class Plan(Struct):
    """Spans that one rule can read."""

    question: Candidate
    answer: Candidate
    turns: list[Span]
    alike: list[Span] = field(default_factory=list)
    """Spans of the same kind that are broken, unfinished or only a tool step. The rule may well match them."""

    @property
    def own_path(self) -> str:
        """A path that every turn has on its own span."""
        return (self.question if self.question.source.scope == "current" else self.answer).source.path

    def exchange(self, turn: Span) -> tuple[str, str]:
        return self.question.source.read(turn).strip(), self.answer.source.read(turn).strip()


def find_turns(spans: Sequence[Span]) -> list[Plan]:
    families: dict[tuple[bool, str, str], list[Span]] = {}
    for span in spans:
        if span.kind != "tool":
            families.setdefault(family_of(span), []).append(span)
    plans: list[Plan] = []
    taken: set[Span] = set()
    outermost_first = sorted(families.values(), key=lambda family: (min(span.depth for span in family), -len(family)))
    for family in outermost_first[:_MAX_FAMILIES]:
        for plan in _fit(_outermost(family, taken)):
            taken.update(plan.turns, plan.alike)
            plans += _by_instructions(plan)
    return _winners([_outermost_of(plan, taken) for plan in plans])


def family_of(span: Span) -> tuple[bool, str, str]:
    """What spans made by the same line of code share."""
    return span.record["is_root"], span.kind, _VARIABLE.sub("#", span.name[:200])


def _outermost(spans: list[Span], taken: set[Span]) -> list[Span]:
    def is_inside(span: Span) -> bool:
        above = span.parent
        while above and above not in taken:
            above = above.parent
        return above is not None

    return [span for span in spans if not is_inside(span)]


def _outermost_of(plan: Plan, taken: set[Span]) -> Plan:
    return structs.replace(plan, turns=_outermost(plan.turns, taken))


def _fit(family: list[Span]) -> Iterator[Plan]:
    """Usually one plan or none. Spans with one name but different shapes give more."""
    plans: list[Plan] = []
    rest = family
    while rest and len(plans) < _MAX_SHAPES and (plan := _best_plan(rest)):
        plans.append(plan)
        used = {*plan.turns, *plan.alike}
        rest = [span for span in rest if span not in used]
    if plans:
        main = plans[0]
        is_rare = len(rest) * 4 <= len(family)
        main.alike += [span for span in rest if is_rare or _is_broken(span, main)]
    yield from plans


def _best_plan(spans: list[Span]) -> Plan | None:
    examined = spans[:: len(spans) // _EXAMINED + 1]
    answer = _convincing(text_candidates(examined, "output"))
    question = answer and _convincing(text_candidates(examined, "input", replies=answer.source))
    question = answer and (_asked_at_the_root(examined, question) or question)
    if not (answer and question) or answer.source == question.source:
        return None
    plan = Plan(question, answer, [])
    for span in spans:
        reply = answer.source.read(span)
        if reply is Fault.TOOL_STEP:
            plan.alike.append(span)
        elif type(reply) is str and type(question.source.read(span)) is str:
            plan.turns.append(span)
    return plan if plan.turns or plan.alike else None


def _asked_at_the_root(spans: list[Span], own: Candidate | None) -> Candidate | None:
    """The root's question, where the spans have none of their own or only a prompt that wraps it."""
    roots = [root for span in spans if not span.record["is_root"] and (root := span.trace.root_of(span))]
    found = _convincing(text_candidates(list(dict.fromkeys(roots)), "input")) if len(roots) == len(spans) else None
    if not found:
        return None
    source = structs.replace(found.source, scope="root")
    if own is None:
        fits = len(set(roots)) == len(roots)
    else:
        pairs = [(source.read(span), own.source.read(span)) for span in spans]
        wrapped = sum(type(inner) is type(outer) is str and inner != outer and inner in outer for inner, outer in pairs)
        fits = wrapped * 2 > len(pairs)
    return structs.replace(found, source=source) if fits else None


def _convincing(candidates: list[Candidate]) -> Candidate | None:
    return next((candidate for candidate in candidates if candidate.score >= CONVINCING), None)


def _is_broken(span: Span, plan: Plan) -> bool:
    has_a_text = any(type(candidate.source.read(span)) is str for candidate in (plan.question, plan.answer))
    return has_a_text or bool(span.record["error"]) or not has_ended(span.record)


def _by_instructions(plan: Plan) -> list[Plan]:
    """Model calls all look alike. Their system prompts tell the agent from its classifiers and checkers."""
    groups: dict[str, list[Span]] = {}
    for span in plan.turns:
        dialogs = span.contents.dialogs.values() if span.kind == "llm" else ()
        groups.setdefault(max((dialog.instructions for dialog in dialogs), default=""), []).append(span)
    return [Plan(plan.question, plan.answer, turns, plan.alike) for turns in groups.values()] or [plan]


class _Standing(Struct):
    plan: Plan
    questions: set[str]
    replies: set[str]
    remembered: float = 0
    """The share of its replies that come back in a later history, as only what the user was told does."""

    is_aside: bool = False


def _winners(plans: list[Plan]) -> list[Plan]:
    """One plan speaks for each trace."""
    standings = [_standing(plan) for plan in plans if plan.turns]
    if not standings:
        return plans[:1]
    if len(standings) > 1:
        _compare(standings)
    if not all(standing.is_aside for standing in standings):
        standings = [standing for standing in standings if not standing.is_aside]
    claimed: set[SampledTrace] = set()
    winners = []
    for standing in sorted(standings, key=_rank):
        plan = standing.plan
        free = [span for span in plan.turns if span.trace not in claimed]
        if len(free) * 2 > len(plan.turns):
            winners.append(structs.replace(plan, turns=free))
            claimed.update(span.trace for span in free)
    return winners


def _standing(plan: Plan) -> _Standing:
    questions, replies = zip(*map(plan.exchange, plan.turns[:_EXAMINED]), strict=True)
    return _Standing(plan, set(questions), set(replies))


def _compare(standings: list[_Standing]) -> None:
    histories = {
        text.strip()
        for standing in standings
        for span in standing.plan.turns[:_EXAMINED]
        for where, dialog in span.dialogs
        for role, text in (dialog.said if where == "input" else dialog.said[:-1])
        if role == AGENT
    }
    for standing in standings:
        standing.remembered = len(standing.replies & histories) / len(standing.replies)
    remembered = [standing for standing in standings if standing.remembered]
    conversation = {text for standing in remembered for text in standing.questions | standing.replies}
    replies = Counter(text for standing in standings for text in standing.replies)
    for standing in standings:
        if not standing.remembered:
            spoken = sum(is_prose(reply) or reply.endswith((".", "!", "?")) for reply in standing.replies)
            is_data = spoken * 5 <= len(standing.replies) and (bool(remembered) or len(standing.plan.turns) > 2)
            echoes = sum(
                text in conversation or replies[text] > (text in standing.replies) for text in standing.questions
            )
            standing.is_aside = is_data or echoes * 2 > len(standing.questions)


def _rank(standing: _Standing) -> tuple[bool, float]:
    """Remembered replies first; else whichever comes last in its traces, since the reply ends a turn."""
    turns = standing.plan.turns
    lateness = sum(started(span.record) - started(span.trace.tree.outline.spans[0]) for span in turns) / len(turns)
    return not standing.remembered, -lateness

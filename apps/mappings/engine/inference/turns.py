"""Which spans are turns: the outermost that hold both texts, and among rivals those that behave like a conversation."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field, structs

from apps.conversations.turns import AGENT

from ..spans import has_ended, started
from ..values import Fault
from .names import identity_hint, is_side_job
from .sample import SampledTrace, Span
from .texts import CONVINCING, Candidate, is_prose, text_candidates

_EXAMINED = 50
_MAX_FAMILIES = 1_000
_MAX_SHAPES = 4
_MAX_COMPARED = 300
_QUOTED = 20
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
        groups.setdefault(_instructions(span), []).append(span)
    return [Plan(plan.question, plan.answer, turns, plan.alike) for turns in groups.values()] or [plan]


def _instructions(span: Span) -> str:
    dialogs = span.contents.dialogs.values() if span.kind == "llm" else ()
    return max((dialog.instructions for dialog in dialogs), default="")


class _Exchange(NamedTuple):
    question: str
    reply: str
    trace: SampledTrace
    sessions: set[Any]
    """The values that are named like a session id."""


class _Standing(Struct):
    plan: Plan
    exchanges: list[_Exchange]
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
    exchanges = []
    for turn in plan.turns[:_EXAMINED]:
        values = (item for span in {turn, turn.trace.root_of(turn) or turn} for item in span.contents.scalars.items())
        sessions = {value for path, value in values if identity_hint(path, "session")}
        exchanges.append(_Exchange(*plan.exchange(turn), turn.trace, sessions))
    return _Standing(plan, exchanges, {said.reply for said in exchanges})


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
    any_remembered = any(standing.remembered for standing in standings)
    everything = [(standing, said) for standing in standings for said in standing.exchanges][:_MAX_COMPARED]
    for standing in standings:
        if not standing.remembered:
            replies, turns = standing.replies, standing.plan.turns
            spoken = sum(is_prose(reply) or reply.endswith((".", "!", "?")) for reply in replies)
            is_data = spoken * 5 <= len(replies) and (any_remembered or len(turns) > 2)
            echoes = sum(
                any(other is not standing and _echoes(said, theirs, other.remembered) for other, theirs in everything)
                for said in standing.exchanges
            )
            is_named = is_side_job(f"{turns[0].name} {_instructions(turns[0])}")
            is_constant = len(replies) == 1 and len({said.question for said in standing.exchanges}) > 2
            standing.is_aside = is_data or is_named or is_constant or echoes * 2 > len(standing.exchanges)


def _echoes(said: _Exchange, other: _Exchange, remembered: float) -> bool:
    """Whether a call is about another's turn. In different conversations, the same words are chance."""
    apart = said.trace is not other.trace
    if apart and said.sessions and other.sessions and said.sessions.isdisjoint(other.sessions):
        return False
    if said.question == other.reply or (remembered and said.question == other.question):
        return True
    # Within a trace, the reply's own prompt may quote a plan or a rewritten question.
    return bool(remembered or apart) and len(other.reply) > _QUOTED and other.reply in said.question


def _rank(standing: _Standing) -> tuple[bool, float]:
    """Remembered replies first; else whichever comes last in its traces, since the reply ends a turn."""
    turns = standing.plan.turns
    lateness = sum(started(span.record) - started(span.trace.tree.outline.spans[0]) for span in turns) / len(turns)
    return not standing.remembered, -lateness

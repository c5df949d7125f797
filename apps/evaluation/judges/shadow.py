"""Is the served reply better than its shadow? The judge is not told which is which."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec

from apps.evaluation.judges.asking import BOOLEAN, TEXT, Bench, Question, one_of, reason, record
from apps.evaluation.judges.transcript import Line, as_data, clip_to_tokens, render
from apps.evaluation.models import Lean
from apps.llm.errors import ContradictoryReply, MalformedReply

ANSWER_TOKENS = 400
MAX_CONTEXT_TOKENS = 8_000

_SCHEMA = record(comparison_reason=TEXT, better_request=one_of("1", "2", "tie"), is_significantly_better=BOOLEAN)


class Preference(NamedTuple):
    lean: Lean
    reason: str


class _Reply(msgspec.Struct):
    better_request: str | int
    is_significantly_better: bool
    comparison_reason: str | None = None


def shadow_question(
    bench: Bench, earlier: Sequence[Line], *, served: str, shadow: str, version: str, regular_first: bool
) -> Question[Preference]:
    """The served reply's own tool calls stay out, since they would give it away."""
    system = bench.instructions("shadow", version)
    room = bench.room(system, _SCHEMA, ANSWER_TOKENS)
    whole = (served, shadow) if regular_first else (shadow, served)
    replies = tuple(clip_to_tokens(text, room // 4) for text in whole)
    context, cuts = render(earlier, min(room // 2 - 30, MAX_CONTEXT_TOKENS))
    if replies != whole:
        cuts += ("The compared replies were shortened.",)
    user = "\n".join([context, "", *(as_data({"reply": n, "text": text}) for n, text in enumerate(replies, 1))])
    return Question("shadow", version, system, user, _SCHEMA, partial(_read, regular_first), ANSWER_TOKENS, cuts)


def agreed(first: Preference, swapped: Preference) -> Preference:
    """What both orders support."""
    if first.lean * swapped.lean > 0 or first.lean == swapped.lean:
        return min(first, swapped, key=lambda preference: abs(preference.lean))
    return Preference(Lean.TIED, "The judge changed its answer when the two replies changed places.")


def _read(regular_first: bool, answer: dict[str, Any]) -> Preference:
    reply = msgspec.convert(answer, _Reply)
    side = {"1": 1, "2": -1, "tie": 0}.get(str(reply.better_request).strip().lower())
    if side is None:
        raise MalformedReply("The judge chose neither of the replies, nor a tie.")
    if reply.is_significantly_better and not side:
        raise ContradictoryReply("The judge called it a tie and also said that one reply is clearly better.")
    lean = side * (1 if regular_first else -1) * (2 if reply.is_significantly_better else 1)
    return Preference(Lean(lean), reason(reply.comparison_reason))

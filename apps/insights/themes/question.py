"""Which theme does each of these failure reasons belong to?"""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from importlib.resources import files
from string import Template
from typing import Any, NamedTuple

import msgspec

from apps.evaluation.judges.asking import TEXT, Bench, Question, record
from apps.evaluation.judges.transcript import as_data, clip_to_tokens
from apps.insights.models import Theme
from apps.llm.errors import ContradictoryReply
from apps.llm.tokens import estimate_tokens

BUDGET_SHARE = 0.1
MOST_THEMES = 12
MOST_NEW_AT_FIRST = 8
MOST_NEW_LATER = 3
MOST_REASONS = 50
REASON_TOKENS = 120
ASSIGNMENT_TOKENS = 30
NEW_THEME_TOKENS = 60
MAX_NAME_LENGTH = 80
MAX_DESCRIPTION_LENGTH = 240

_PROMPT = Template((files(__package__) / "prompt.txt").read_text(encoding="utf-8").strip())
_SCHEMA = record(
    new_themes={"type": "array", "items": record(name=TEXT, description=TEXT)},
    assignments={"type": "array", "items": record(reason={"type": "integer"}, theme=TEXT)},
)


class Named(msgspec.Struct, frozen=True):
    name: str
    description: str = ""


class _Assignment(msgspec.Struct):
    reason: int
    theme: str


class Batch(NamedTuple):
    reasons: list[str]
    question: Question[dict[str, Named]]


def next_batch(bench: Bench, themes: Sequence[Theme], reasons: Iterable[str]) -> Batch:
    """Asks about as many of the first reasons as the model has room to read and to answer."""
    most_new = max(0, min(MOST_NEW_LATER if themes else MOST_NEW_AT_FIRST, MOST_THEMES - len(themes)))
    system = _PROMPT.substitute(room=most_new, other=Theme.OTHER)
    answer_tokens = MOST_REASONS * ASSIGNMENT_TOKENS + most_new * NEW_THEME_TOKENS
    missing = max(0, answer_tokens - bench.model.output_limit(answer_tokens))
    answerable = MOST_REASONS - missing / ASSIGNMENT_TOKENS
    lines = [as_data({"theme": theme.name, "description": theme.description}) for theme in themes]
    room = min(bench.room(system, _SCHEMA, answer_tokens), BUDGET_SHARE * (bench.model.daily_budget or math.inf))
    room -= sum(map(estimate_tokens, lines))
    taken: list[str] = []
    for number, reason in enumerate(reasons, 1):
        line = as_data({"reason": number, "text": clip_to_tokens(reason, REASON_TOKENS)})
        room -= estimate_tokens(line)
        if taken and (room < 0 or number > answerable):
            break
        lines.append(line)
        taken.append(reason)
    read = partial(_read, reasons=taken, themes=themes, most_new=most_new)
    return Batch(taken, Question("themes", "v1.0.0", system, "\n".join(lines), _SCHEMA, read, answer_tokens))


def key_of(name: str) -> str:
    """Names that differ only in case, spacing or a full stop are one theme."""
    return _tidy(name, MAX_NAME_LENGTH).casefold().rstrip(". ")


def _read(answer: dict[str, Any], *, reasons: list[str], themes: Sequence[Theme], most_new: int) -> dict[str, Named]:
    other = Named(Theme.OTHER)
    known = {key_of(theme.name): Named(theme.name) for theme in themes} | {key_of(other.name): other, "other": other}
    assignments = msgspec.convert(answer["assignments"], list[_Assignment])
    if sorted(each.reason for each in assignments) != list(range(1, len(reasons) + 1)):
        raise ContradictoryReply("The reply does not give every reason exactly one theme.")

    used = [key_of(each.theme) for each in assignments]
    proposed = {key_of(new.name): new for new in msgspec.convert(answer["new_themes"], list[Named])}
    largest_first = sorted((key for key in proposed if key and key not in known), key=used.count, reverse=True)
    for place, key in enumerate(largest_first):
        new = Named(
            _tidy(proposed[key].name, MAX_NAME_LENGTH), _tidy(proposed[key].description, MAX_DESCRIPTION_LENGTH)
        )
        known[key] = new if place < most_new else other
    if not known.keys() >= set(used):
        raise ContradictoryReply("The reply uses a theme that neither exists nor is among its new ones.")
    return {reasons[each.reason - 1]: known[key] for each, key in zip(assignments, used, strict=True)}


def _tidy(text: str, length: int) -> str:
    return " ".join(text.split())[:length]

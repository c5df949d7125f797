"""Which of the team's tags fit a verdict?"""

import re
from functools import partial
from typing import Any

import msgspec

from apps.evaluation.judges.asking import PROMPT_VERSIONS, TEXT, Bench, Question, record
from apps.evaluation.judges.transcript import as_data, clip_to_tokens
from apps.evaluation.models import Verdict

ANSWER_TOKENS = 200
MAX_TAGS = 20
MAX_TAG_LENGTH = 100

_SCHEMA = record(tags={"type": "array", "items": TEXT})


def tags_question(bench: Bench, verdict: Verdict) -> Question[list[str]]:
    version = PROMPT_VERSIONS["tags"]
    system = bench.instructions("tags", version)
    room = bench.room(system, _SCHEMA, ANSWER_TOKENS) // 3
    review = {
        "summary": clip_to_tokens(verdict.summary, room),
        "outcome": "success" if verdict.is_success else f"failure ({verdict.failure_kind})",
        "what_went_wrong": clip_to_tokens(verdict.failure_reason or "", room),
        "escalated": verdict.is_escalated,
        "corrections": verdict.corrections,
    }
    read = partial(_read, bench.settings.tagging_definition)
    return Question("tags", version, system, as_data(review), _SCHEMA, read, ANSWER_TOKENS)


def _read(definition: str, answer: dict[str, Any]) -> list[str]:
    tags = (tag.strip()[:MAX_TAG_LENGTH] for tag in msgspec.convert(answer["tags"], list[str]))
    named = (_as_defined(tag, definition) for tag in dict.fromkeys(tags) if tag)
    return list(dict.fromkeys(filter(None, named)))[:MAX_TAGS]


def _as_defined(tag: str, definition: str) -> str | None:
    """The definition's own spelling. Only Latin letters and digits join words, since some scripts have no spaces."""
    whole = rf"(?<![a-z0-9_])(?<![a-z0-9]-){re.escape(tag)}(?![a-z0-9_]|-[a-z0-9])"
    found = re.search(whole, definition, re.IGNORECASE)
    return found[0] if found else None

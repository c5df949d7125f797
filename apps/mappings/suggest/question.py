"""What the model is sent."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from apps.connections.providers.records import Record
from apps.core import jsontext
from apps.llm.errors import PromptTooLong
from apps.llm.masking import value_around
from apps.llm.tokens import estimate_tokens
from apps.llm.values import Model
from apps.mappings.engine.outcomes import Trace
from apps.mappings.suggest.outline import outline

ANSWER_TOKENS = 2_000
MAX_PROMPT_TOKENS = 16_000

_FEWEST_PATHS = 12
_HIDDEN = "[hidden]"
_SECRET_NAME = re.compile(
    r"secret|passw|authorization|cookie|credential|(api|access|private)[-_. ]?key|token(?![a-z]|[-_.]?(count|usage))"
    r"|phone|mobile|msisdn",
    re.IGNORECASE,
)
_SECRET_VALUE = re.compile(r"\b(?:Bearer\s+|sk-|lsv2_|gh[pousr]_|xox[a-z]-|AKIA|AIza|eyJ)[\w.~+/=-]{6,}")


@cache
def instructions() -> str:
    return Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8").strip()


def describe(records: Sequence[Record], traces: Mapping[str, Trace], definition: dict[str, Any]) -> dict[str, Any]:
    """All that may be sent of a sample and its mapping. Values named like credentials or phone numbers are hidden."""
    kinds = outline(records, traces, _shortened)
    for entry in (entry for kind in kinds for entry in kind["paths"]):
        is_secret = _SECRET_NAME.search(entry["path"])
        entry["examples"] = [_HIDDEN if is_secret else _SECRET_VALUE.sub(_HIDDEN, text) for text in entry["examples"]]
    rules = [
        {"when": rule["when"], "paths": {name: each["path"] for name, each in rule["fields"].items() if each["path"]}}
        for rule in definition["rules"]
    ]
    return {"kinds": kinds, "current_rules": rules}


def _shortened(text: str, limit: int) -> str:
    """Leaves no half of a private value, which masking would not recognise."""
    return text if len(text) <= limit else text[: value_around(text, limit - 1)[0]] + "…"


def fitted(document: dict[str, Any], model: Model) -> str:
    """As JSON, in which no trace text can end its quotation. The innermost spans give way first."""
    room = min(model.prompt_room(ANSWER_TOKENS), MAX_PROMPT_TOKENS) - estimate_tokens(instructions())
    kinds = [{**kind, "paths": list(kind["paths"])} for kind in document["kinds"]]
    document = {**document, "kinds": kinds}
    while estimate_tokens(text := jsontext.encode(document).decode()) > room:
        longest = max(reversed(kinds), key=lambda kind: len(kind["paths"]))["paths"]
        if len(longest) > _FEWEST_PATHS:
            del longest[max(_FEWEST_PATHS, len(longest) * 3 // 4) :]
        elif len(kinds) > 1:
            kinds.pop()
        elif not document.pop("current_rules", None):
            raise PromptTooLong(f"A context of {model.context_tokens:,} tokens is too small to describe this sample.")
    return text

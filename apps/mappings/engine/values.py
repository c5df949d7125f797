"""Turning the value that a pointer found into text, a time or proof of completion."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from enum import Enum
from typing import Any

from apps.conversations.turns import AGENT, USER
from apps.core.times import LATEST_TIME

from .dialects import TOOL, block_text, latest_first, read_message
from .pointers import children, opened, scalar_text
from .reprs import is_repr

MAX_TEXT_LENGTH = 100_000
MAX_BLOCKS = 100

FINISHED_WORDS = frozenset(
    "complete completed done finished success succeeded successful ok stop end_turn ended "  # noqa: SIM905
    "error failed cancelled canceled".split()
)

_JSON_START = re.compile(r'\s{0,20}(\{\s{0,20}"|\[\s{0,20}[\[{]?\s{0,20}["{])')
_ERROR_START = re.compile(r"\W{0,20}(?:[\w.]{0,80}(?:error|exception)(?:[:(]| code\b)|traceback \()", re.IGNORECASE)
_first_value = json.JSONDecoder(strict=False).raw_decode


class Fault(Enum):
    """Why a field has no value. Each is the pattern of a reason code."""

    MISSING = "missing_{}"
    INVALID = "invalid_{}"
    TOO_LONG = "{}_too_long"
    AMBIGUOUS = "ambiguous_{}"
    TOOL_STEP = "tool_step"
    FAILED = "span_failed"
    WITHHELD = "payload_withheld"


Convert = Callable[[Any], Any]
"""Takes any JSON value but null and gives the field's value or a Fault."""


def plain_text(value: Any) -> str | Fault:
    if type(value) is not str:
        return Fault.INVALID
    return value if value and not value.isspace() else Fault.MISSING


def stringified(value: Any) -> str | Fault:
    return plain_text(scalar_text(value))


def unquoted(value: Any) -> str | Fault:
    inner = opened(value)
    return plain_text(inner if type(inner) is str else value)


def text_blocks(value: Any, *, limit: int | None = None) -> str | Fault:
    if type(value) is not list:
        return plain_text(value)
    if len(value) > MAX_BLOCKS or any(type(block) is dict and _is_spoken(block) for block in value):
        return Fault.INVALID
    return "\n".join([text for block in value if (text := block_text(block))][:limit]) or Fault.MISSING


def last_user_message(value: Any) -> str | Fault:
    found = False
    for message in latest_first(value):
        found = True
        if message.role == USER and message.text:
            return message.text
        # A user who sent only a picture did not say again what they said a turn earlier.
        if message.role == USER and not message.results:
            break
    return Fault.MISSING if found else _bare_text(value)


def last_agent_message(value: Any) -> str | Fault:
    found = False
    for message in latest_first(value):
        found = True
        if message.role == AGENT:
            return Fault.TOOL_STEP if message.asks_for_tool else message.text or Fault.MISSING
        # Any reply further back answered an earlier turn.
        if message.role == USER and not message.results:
            break
    return Fault.MISSING if found else _bare_text(value)


def moment(value: Any) -> float | Fault:
    if type(value) is str:
        try:
            parsed = datetime.fromisoformat(value)
        except ValueError:
            return Fault.INVALID if value.strip() else Fault.MISSING
        value = parsed.timestamp() if parsed.tzinfo else None
    return float(value) if type(value) in (int, float) and 0 < value <= LATEST_TIME else Fault.INVALID


def completion(value: Any) -> bool | Fault:
    if type(value) is str:
        finished = value.strip().lower() in FINISHED_WORDS or type(moment(value)) is float
    else:
        finished = type(value) in (float, int, bool) and value > 0
    return finished or Fault.MISSING


def is_data(text: str) -> bool:
    """Whether text is JSON or a printed object, perhaps cut short. JSON with words after it was pasted by a person."""
    if not _JSON_START.match(text):
        return is_repr(text)
    try:
        text = text.strip()
        return not text[_first_value(text)[1] :].lstrip()[:1].strip("{[,")
    except ValueError, RecursionError:
        return True


def is_error_text(text: str, error: Any) -> bool:
    """Whether a span's output only repeats its error, as some SDKs have it do. A failed span may also have a reply."""
    if not error:
        return False
    text = text.strip()
    for part in (error, *(value for _, value in children(error))):
        if type(part) is str and (lines := part.strip().splitlines()):
            # The exception's message, after its type, opens or closes a traceback.
            messages = (line.partition(": ")[2].strip() or line for line in (lines[0], lines[-1]))
            if text in part or any(message in text for message in messages):
                return True
    return _ERROR_START.match(text) is not None


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


TEXT_TRANSFORMS: dict[str, Convert] = {
    "none": plain_text,
    "string": stringified,
    "json": unquoted,
    "text_blocks": text_blocks,
    "first_text_block": lambda value: text_blocks(value, limit=1),
    "last_user_message": last_user_message,
    "last_agent_message": last_agent_message,
}


def _is_spoken(block: dict[str, Any]) -> bool:
    message = read_message(block)
    return "role" in block or (message is not None and message.role != TOOL and not message.calls)


def _bare_text(value: Any) -> str | Fault:
    """Many APIs take or give a string in place of a message. Data is not something said."""
    value = opened(value)
    if type(value) is str and is_data(value):
        return Fault.INVALID
    return Fault.MISSING if value in ([], {}) else plain_text(value)

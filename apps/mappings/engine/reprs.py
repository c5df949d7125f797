"""Messages that an SDK could not serialise and logged as Python prints them: `ChatMessage(role='user', ...)`."""

import json
import re
from typing import Any

from apps.core.jsontext import InvalidJSON, decode

_START = re.compile(r"\[?(?:[A-Z]\w{0,60}\(\w{1,60}=|\{'\w{1,60}': )")
_STRING = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_TOKEN = re.compile(
    rf"(?P<string>{_STRING})|<[\w.]++: (?P<member>{_STRING})>|(?P<object>[\w.]++)\(|(?P<key>\w++)="
    r"|(?P<word>[\w.+-]++|[)\[\]{},: ])"
)
_WORDS = {"None": "null", "True": "true", "False": "false", ")": "}"}
_TYPES = {"ToolCall": "tool_call", "ToolCallResult": "tool_result"}


def is_repr(text: str) -> bool:
    return _START.match(text) is not None


def from_repr(text: str) -> Any:
    """The printed value with each object as a dict of its arguments; None if it is cut short or not that simple."""
    parts, end = [], 0
    try:
        while token := _TOKEN.match(text, end):
            parts.append(_as_json(token))
            end = token.end()
        return decode("".join(parts)) if end == len(text) else None
    except InvalidJSON, UnicodeDecodeError:
        return None


def _as_json(token: re.Match[str]) -> str:
    if quoted := token["string"] or token["member"]:
        return json.dumps(quoted[1:-1].encode("latin-1", "backslashreplace").decode("unicode_escape"))
    if name := token["object"]:
        kind = name if name.endswith("Message") else _TYPES.get(name)
        return f'{{"type":"{kind}",' if kind else "{"
    if key := token["key"]:
        return f'"{key.lstrip("_")}":'
    return _WORDS.get(token["word"], token["word"])

"""JSON from outside, decoded into values that every database can store."""

import re
from typing import Any

import msgspec

from apps.core.errors import InvalidInput

MAX_DEPTH = 200
MAX_CONTAINERS = 300_000
"""Objects and lists. Each takes some 200 bytes of memory, however few it has in the text."""

_UNSTORABLE_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
# The first group matches what must stay: an escaped backslash, or a whole surrogate pair.
_ESCAPE = re.compile(
    rb"(\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})|\\u(?:0000|d[89a-f][0-9a-f]{2})", re.IGNORECASE
)
_UNSTORABLE_CHARACTER = re.compile("[\x00\ud800-\udfff]")
_NOT_QUOTE_OR_BRACKET = bytes(set(range(256)) - set(b'"[{'))

encode = msgspec.json.encode


class InvalidJSON(InvalidInput):
    code = "invalid_json"


def decode(data: bytes | str) -> Any:
    """Parse JSON, turning NUL characters and halves of surrogate pairs into U+FFFD."""
    if isinstance(data, str):
        data = _encoded(data)
    try:
        value = msgspec.json.decode(mend_escapes(data))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InvalidJSON(f"Not valid JSON: {error}") from None
    except RecursionError:
        raise _too_deep() from None
    if _brackets(data) > MAX_DEPTH:
        check_depth(value)
    return value


def _encoded(text: str) -> bytes:
    try:
        return text.replace("\0", "\ufffd").encode()  # Much faster than `storable`, but for a lone surrogate.
    except UnicodeEncodeError:
        return storable(text).encode()


def check_containers(data: bytes) -> None:
    """For text that is about to be decoded whole."""
    if len(data) > 2 * MAX_CONTAINERS and _brackets(data) > MAX_CONTAINERS:
        # Once escaped backslashes and quotes are gone, every other stretch between quotes is outside a string.
        marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(None, _NOT_QUOTE_OR_BRACKET)
        stretches = marks.replace(b'""', b"").split(b'"', 2 * MAX_CONTAINERS + 4)
        if sum(map(len, stretches[::2])) > MAX_CONTAINERS:
            raise InvalidJSON(f"The JSON has more than {MAX_CONTAINERS:,} objects and lists.", code="too_many_values")


def _brackets(data: bytes) -> int:
    return data.count(b"[") + data.count(b"{")


def mend_escapes(data: bytes) -> bytes:
    """Rewrite the escapes that `decode` replaces. The length does not change."""
    if _UNSTORABLE_ESCAPE.search(data):
        return _ESCAPE.sub(lambda match: match[1] or rb"\ufffd", data)
    return data


def storable(text: str) -> str:
    return _UNSTORABLE_CHARACTER.sub("\ufffd", text)


def check_depth(value: Any) -> None:
    level = [value] if type(value) in (dict, list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return
    raise _too_deep()


def _too_deep() -> InvalidJSON:
    return InvalidJSON(f"The JSON is nested more than {MAX_DEPTH} levels deep.", code="too_deep")

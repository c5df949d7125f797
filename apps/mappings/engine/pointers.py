"""JSON Pointers, which from version 3 on also step into JSON that was logged as text."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from apps.connections.providers.records import Record
from apps.core.jsontext import InvalidJSON, decode

_MAX_ENCODINGS = 4
_MAX_INDEX_DIGITS = 9


class Pointer:
    __slots__ = ("keys", "opens_text", "path")

    def __init__(self, path: str, *, opens_text: bool = True) -> None:
        self.path = path
        self.keys = tuple(key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:])
        self.opens_text = opens_text

    def get(self, value: Any) -> Any:
        """The value pointed at, or None."""
        for key in self.keys:
            if type(value) is not dict:
                if self.opens_text:
                    value = opened(value)
                if type(value) is list:
                    value = value[int(key)] if _is_index(key) and int(key) < len(value) else None
                    continue
                if type(value) is not dict:
                    return None
            value = value.get(key)
        return value

    def is_withheld(self, span: Record) -> bool:
        """Whether it leads into an input or output that the provider has, but did not send."""
        return self.keys[0] in span["native"].get("withheld", ())


def child_path(path: str, key: str | int) -> str:
    return f"{path}/{str(key).replace('~', '~0').replace('/', '~1')}"


def children(value: Any) -> Iterable[tuple[Any, Any]]:
    """The keys or indexes of a container with their values. Anything else has none."""
    return value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()


def opened(value: Any) -> Any:
    """What a string holds, if that is a JSON object, array or quoted string. Any other value, `"42"` too, stays."""
    if type(value) is str and value[:40].lstrip().startswith(("{", "[", '"')):
        return _decoded(value)
    return value


def scalar_text(value: Any) -> str | None:
    """A string, number or boolean as JSON spells it, without quotes."""
    kind = type(value)
    if kind is str:
        return value
    if kind is bool:
        return "true" if value else "false"
    if kind is float and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value) if kind is int or kind is float else None


# Several fields of a rule usually step into the same text, one after the other.
@lru_cache(maxsize=8)
def _decoded(text: str) -> Any:
    value: Any = text
    for _ in range(_MAX_ENCODINGS):
        try:
            value = decode(value)
        except InvalidJSON:
            break
        if type(value) is not str or not value.startswith(("{", "[", '"')):
            break
    return value


def _is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) <= _MAX_INDEX_DIGITS and (key == "0" or key[0] != "0")

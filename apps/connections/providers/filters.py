"""Traffic filters. This test decides; a provider is only ever asked to leave out rows that would fail it."""

from collections.abc import Callable, Sequence
from typing import Any

from apps.connections.providers.records import Record, TrafficFilter
from apps.core import jsontext

_CUT_AT = 200


def compile_filters(filters: Sequence[TrafficFilter]) -> Callable[[Record], bool]:
    """A test for records that pass every filter."""
    tests = [_compile(filter) for filter in filters]
    if not tests:
        return lambda record: True
    return lambda record: all(test(record) for test in tests)


def filter_execution(filters: Sequence[TrafficFilter], pushed: Sequence[TrafficFilter]) -> str:
    if len(pushed) == len(filters):
        return "before_download"
    return "partial" if pushed else "after_download"


def is_portable(filter: TrafficFilter) -> bool:
    """Whether every provider is sure to read the filter's path and values as the local test does."""
    if filter["path"].count(".") > 1:
        return False
    values = filter.get("values")
    return filter["op"] == "exists" or (bool(values) and all(map(_is_plain_text, values or ())))


def _is_plain_text(value: str) -> bool:
    # Providers compare typed values, cut long ones, differ on escapes, and store what U+FFFD replaced.
    if not (0 < len(value) < _CUT_AT and value.isprintable()) or any(mark in value for mark in '"\\\ufffd'):
        return False
    try:
        jsontext.decode(value)
    except jsontext.InvalidJSON:
        return True
    return False


def _compile(filter: TrafficFilter) -> Callable[[Record], bool]:
    field, _, path = filter["path"].partition(".")
    exists = filter["op"] == "exists"
    wanted = frozenset(filter.get("values", ()))
    if field == "tags":
        if exists:
            return lambda record: bool(record["tags"])
        return lambda record: not wanted.isdisjoint(map(_text, record["tags"]))
    if exists:
        return lambda record: _find(record[field], path) is not None
    return lambda record: _text(_find(record[field], path)) in wanted


def _find(node: Any, path: str) -> Any:
    """A dot may be part of a key or a step down. The longest key is tried first."""
    if type(node) is not dict:
        return None
    value, dot = node.get(path), len(path)
    while value is None and (dot := path.rfind(".", 0, dot)) >= 0:
        value = _find(node.get(path[:dot]), path[dot + 1 :])
    return value


def _text(value: Any) -> str | None:
    if type(value) is str:
        return value
    return jsontext.encode(value).decode() if isinstance(value, int | float) else None

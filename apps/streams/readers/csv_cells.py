"""Gives the cells of a CSV export the types that the same rows have in JSON."""

from collections.abc import Iterable, Iterator
from typing import Any

from apps.connections.providers.values import decode_text
from apps.core import jsontext
from apps.streams.readers.chat.columns import find_columns
from apps.streams.readers.csv_rows import Header
from apps.streams.readers.exports import LANGFUSE_FIELDS
from apps.streams.readers.recognition import Kind
from apps.streams.readers.rows import Row, Unreadable, plain_name

_OBJECTS = ("metadata", "metrics", "scores", "span_attributes")
_SNAKE_CASE_FIELDS = {
    plain_name(name): name
    for name in (
        *("id", "span_id", "root_span_id", "span_parents", "is_root", "created", "_xact_id", "input", "output"),
        *("expected", "error", "tags", "name", "run_id", "trace_id", "parent_run_id", "parent_run_ids", "run_type"),
        *("start_time", "end_time", "inputs", "outputs", "extra", "thread_id", "feedback_stats", "key", "score"),
        *_OBJECTS,
    )
}
_SCALARS = ("is_root", "isRootObservation", "value", "latency", "score")
# Langfuse's reader opens these itself, and must be left to do it once.
_OPENED_LATER = ("input", "output", "metadata")


def typed_rows(rows: Iterable[Row], header: Header) -> Iterator[Row]:
    if header.kind is Kind.CHAT:
        return _with_lists(rows, find_columns(header.names).lists)
    return _decoded(rows, header)


def _with_lists(rows: Iterable[Row], keys: tuple[str, ...]) -> Iterator[Row]:
    for row in rows:
        for key in keys:
            if type(row.value) is dict and row.value[key].startswith("["):
                row.value[key] = decode_text(row.value[key])
        yield row


def _decoded(rows: Iterable[Row], header: Header) -> Iterator[Row]:
    is_langfuse = header.kind.format == "langfuse"
    fields = LANGFUSE_FIELDS if is_langfuse else _SNAKE_CASE_FIELDS
    exact = {*header.names} & {*fields.values()}
    names = [
        name if (field := fields.get(plain_name(name), name)) in exact or "." in name else field
        for name in header.names
    ]
    flattened = [name for name in names if "." in name and name.partition(".")[0] in _OBJECTS]
    for row in rows:
        if type(row.value) is Unreadable:
            yield row
            continue
        cells = dict(zip(names, row.value.values(), strict=True))
        if cells.get("id", "").startswith('"'):  # Every cell is JSON.
            value = {name: _json_or_text(cell) for name, cell in cells.items()}
        else:
            value = {name: _bare(name, cell, is_langfuse) for name, cell in cells.items()}
        for name in flattened:
            parent, _, key = name.partition(".")
            if (cell := value.pop(name)) is not None and type(members := value.get(parent) or {}) is dict:
                value[parent] = members | {key: _json_or_text(cell) if parent in ("metrics", "scores") else cell}
        if header.kind is Kind.BRAINTRUST_SPAN and not value.get("span_attributes") and value.get("name"):
            value["span_attributes"] = {"name": value["name"]}
        yield Row(row.line, value)


def _bare(name: str, cell: str, is_langfuse: bool) -> Any:
    if cell in ("", "\\N") or (cell == "null" and name not in ("input", "output")):
        return None
    if name in _SCALARS:
        return _json_or_text(cell.strip().lower().replace(",", "."))
    return cell if is_langfuse and name in _OPENED_LATER else decode_text(cell)


def _json_or_text(cell: Any) -> Any:
    try:
        value = jsontext.decode(cell) if type(cell) is str and cell else cell
    except jsontext.InvalidJSON:
        return cell
    return None if value == "" else value

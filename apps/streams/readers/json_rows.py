"""The rows of a JSON or JSON Lines file, taken out of the arrays and envelopes that exports put around them."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any

import msgspec

from apps.core import jsontext
from apps.streams.readers.json_cursor import NOT_SMALL, WINDOW, Cursor, decode, excerpt, too_large
from apps.streams.readers.recognition import LIST_KEYS, holds_rows, recognise
from apps.streams.readers.rows import MAX_RECORD_BYTES, BrokenFile, Row, Unreadable
from apps.streams.readers.spill import scratch_database

# Rows of these lists need a member of their envelope, which may be written after them.
_NEEDS = {
    "scopeSpans": "resource",
    "scope_spans": "resource",
    "instrumentationLibrarySpans": "resource",
    "observations": "trace",
}
_DEEPEST_ENVELOPE = 4
_MOST_MEMBERS = 10_000
_TWO_LINES = re.compile(rb'[}\]]\s*?\n\s*?^(?:\{ ?"|\[\{)', re.MULTILINE)


def json_rows(stream: IO[bytes]) -> Iterator[Row]:
    """A bad line, or a bad item that can be told from its neighbours, is a row too. Raises BrokenFile."""
    stream.seek(0)
    by_line = _is_json_lines(stream)
    stream.seek(0)
    return _lines(stream) if by_line else document_rows(stream.read)


def document_rows(read: Callable[[int], bytes]) -> Iterator[Row]:
    return _values(Cursor(read), conversation=False)


def _is_json_lines(stream: IO[bytes]) -> bool:
    head = stream.read(WINDOW).removeprefix(b"\xef\xbb\xbf").lstrip()
    if b"\n" in head:
        first, _, rest = head.partition(b"\n")
        # In a single document, no value follows another without a comma.
        if _TWO_LINES.search(head) and not _is_laid_out(first, rest):
            return True
    else:
        first, size = head, 0
        while size < 2 * MAX_RECORD_BYTES and not first.endswith(b"\n") and (piece := stream.readline(WINDOW)):
            first, size = first[-100:] + piece, size + len(piece)
        rest = stream.read(100) if first.endswith(b"\n") else b""
    return first.rstrip().endswith((b"}", b"]")) and rest.lstrip()[:1] not in (b"", b",", b"]", b"}")


def _is_laid_out(first: bytes, rest: bytes) -> bool:
    return first.strip() in (b"[", b"{") or rest.startswith((b"  ", b"\t"))


def _lines(stream: IO[bytes]) -> Iterator[Row]:
    number = 0
    while line := stream.readline(WINDOW):
        number += 1
        whole = line.endswith(b"\n") or len(line) < WINDOW
        if whole and line.isspace():
            continue
        value = decode(line) if whole else None
        if not whole or type(value) is Unreadable:
            yield from _awkward_line(line, None if whole else stream, number)
        elif type(value) is list and not recognise({"messages": value}):
            for item in value:
                yield from _opened(Row(number, item))
        elif type(value) is dict and LIST_KEYS.isdisjoint(value):
            yield Row(number, value)
        else:
            yield from _opened(Row(number, value))


def _awkward_line(start: bytes, rest: IO[bytes] | None, number: int) -> Iterator[Row]:
    """A long or faulty line may be an envelope whose other rows are good."""

    def read(size: int) -> bytes:
        nonlocal rest
        piece = rest.readline(size) if rest else b""
        if piece.endswith(b"\n"):
            rest = None
        return piece.rstrip(b"\n")

    cursor = Cursor(read, start=start.rstrip(b"\n"), line=number)
    try:
        if cursor.peek() not in ("{", "[", ""):
            raise BrokenFile("The line is not a JSON object.")
        yield from _values(cursor, conversation=True)
    except BrokenFile as error:
        if error.code != BrokenFile.code:
            raise
        while read(WINDOW):
            pass
        yield Row(number, Unreadable("The line is not valid JSON, or was cut short.", excerpt(start).strip()))


def _values(cursor: Cursor, *, conversation: bool) -> Iterator[Row]:
    """`conversation` says that a list of messages is one row, as on a line, and not the rows of the file."""
    while character := cursor.peek():
        if character == "[" and not (conversation and recognise({"messages": [cursor.first_item()]})):
            for _ in cursor.entries("]"):
                yield from _value(cursor, "", {}, 0)
        elif character in "[{":
            yield from _value(cursor, "", {}, 0)
        else:
            raise cursor.broken("an object or a list")
        cursor.accept(",")


def _value(cursor: Cursor, listed_in: str, envelope: Mapping[str, Any], depth: int) -> Iterator[Row]:
    line = cursor.line
    if (value := cursor.small_value()) is NOT_SMALL:
        if cursor.peek() == "{" and depth < _DEEPEST_ENVELOPE:
            yield from _large_object(cursor, listed_in, envelope, depth)
            return
        data, size = cursor.take()
        value = decode(data) if size <= MAX_RECORD_BYTES else too_large(data)
    yield from _opened(Row(line, value, listed_in, envelope), depth)


def _opened(row: Row, depth: int = 0) -> Iterator[Row]:
    keys = _row_lists(row.value) if depth < _DEEPEST_ENVELOPE else []
    if not keys:
        yield row
        return
    envelope = {**row.envelope, **{key: value for key, value in row.value.items() if key not in keys}}
    for key in keys:
        for item in row.value[key]:
            yield from _opened(Row(row.line, item, key, envelope), depth + 1)


def _row_lists(value: Any) -> list[str]:
    if type(value) is not dict or LIST_KEYS.isdisjoint(value) or recognise(value):
        return []
    lists = {key: items for key, items in value.items() if key in LIST_KEYS and type(items) is list}
    keys = [key for key, items in lists.items() if any(holds_rows(key, item) for item in items[:20])]
    empty_page = not any(lists.values()) and "id" not in value
    return list(lists) if empty_page else keys


def _large_object(cursor: Cursor, listed_in: str, outer: Mapping[str, Any], depth: int) -> Iterator[Row]:
    """An envelope, whose lists are streamed, or else one large row."""
    line, room, streamed = cursor.line, MAX_RECORD_BYTES, False
    members: dict[str, Any] = {}
    fault: Unreadable | None = None
    waiting: list[Iterator[Row]] = []
    broken: BrokenFile | None = None
    with ExitStack() as cleanup:
        try:
            for _ in cursor.entries("}"):
                key = cursor.key()
                if _streams(cursor, key, members):
                    streamed = True
                    rows = _list_items(cursor, key, {**outer, **members}, depth + 1)
                    if key in _NEEDS and _NEEDS[key] not in members and not waiting:
                        _set_aside(rows, waiting, cleanup)
                    else:
                        yield from rows
                    continue
                data, size = cursor.take(room)
                room -= size + len(key) + MAX_RECORD_BYTES // _MOST_MEMBERS * (len(members) >= _MOST_MEMBERS)
                value = decode(data) if room >= 0 else too_large(data)
                if type(value) is not Unreadable:
                    members[key] = value
                elif not fault:
                    fault = Unreadable(value.reason, f"{excerpt(jsontext.encode(members))} {key}: {value.text}")
        except BrokenFile as error:
            broken = error
        for rows in waiting:
            yield from _enclosed(rows, members)
    if broken:
        raise broken
    if fault:
        yield Row(line, fault, listed_in)
    elif not streamed:
        yield from _opened(Row(line, members, listed_in, outer), depth)


def _streams(cursor: Cursor, key: str, members: dict[str, Any]) -> bool:
    if key not in LIST_KEYS or cursor.peek() != "[" or (recognise(members) and key not in ("observations", "scores")):
        return False
    first = cursor.first_item()
    if first is NOT_SMALL:  # The list is empty, or starts with something large or faulty.
        return key not in ("events", "conversations") and cursor.small_value(advance=False) is NOT_SMALL
    return holds_rows(key, first)


def _list_items(cursor: Cursor, key: str, envelope: Mapping[str, Any], depth: int) -> Iterator[Row]:
    for _ in cursor.entries("]"):
        yield from _value(cursor, key, envelope, depth)


def _set_aside(rows: Iterator[Row], waiting: list[Iterator[Row]], cleanup: ExitStack) -> None:
    database = cleanup.enter_context(scratch_database("CREATE TABLE rows (line, key, unreadable, value)"))

    def replay() -> Iterator[Row]:
        for line, key, is_unreadable, data in database.execute("SELECT * FROM rows"):
            value = msgspec.json.decode(data)
            yield Row(line, Unreadable(*value) if is_unreadable else value, key)

    waiting.append(replay())
    database.executemany(
        "INSERT INTO rows VALUES (?, ?, ?, ?)",
        ((row.line, row.listed_in, type(row.value) is Unreadable, jsontext.encode(row.value)) for row in rows),
    )


def _enclosed(rows: Iterator[Row], envelope: Mapping[str, Any]) -> Iterator[Row]:
    return (row._replace(envelope=envelope) for row in rows)

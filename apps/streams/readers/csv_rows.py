"""The rows of a CSV file, below whatever title it has and with whichever separator."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from io import StringIO, TextIOWrapper
from itertools import islice
from typing import IO, NamedTuple

from apps.streams.readers.chat.columns import find_columns
from apps.streams.readers.recognition import Kind, recognise_names
from apps.streams.readers.rows import MAX_RECORD_BYTES, MIB, NOT_UTF8, BrokenFile, Row, Unreadable, plain_name

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 30


class Header(NamedTuple):
    kind: Kind
    separator: str
    padded: bool  # A space follows each separator.
    last_line: int
    names: tuple[str, ...]


def find_header(head: str) -> Header | None:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    found = []
    for separator in _SEPARATORS:
        reader = csv.reader(StringIO(head, newline=""), delimiter=separator)
        with suppress(csv.Error):
            for cells in islice(reader, _MOST_TITLE_ROWS):
                names = _distinct(cells)
                if kind := recognise_names(names) or _lists_of_messages(names):
                    padded = all(cell.startswith(" ") for cell in cells[1:]) and len(cells) > 1
                    found.append(Header(kind, separator, padded, reader.line_num, names))
                    break
    return min(found, key=lambda header: (header.last_line, -len(header.names)), default=None)


def csv_rows(stream: IO[bytes], header: Header) -> Iterator[Row]:
    stream.seek(0)
    text = TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    try:
        yield from _rows(text, header)
    finally:
        if not stream.closed:
            text.detach()


def _rows(text: IO[str], header: Header) -> Iterator[Row]:
    first_line, size = header.last_line + 1, 0
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        nonlocal size
        while line := text.readline(MAX_RECORD_BYTES + 1):
            if (size := size + len(line)) > MAX_RECORD_BYTES:
                raise BrokenFile(
                    f"The row at line {first_line} is larger than {MAX_RECORD_BYTES // MIB} MiB. "
                    "Shorten it, or close a quote mark that was left open."
                )
            if len(row_lines) < 100:
                row_lines.append(line[:2_000])
            yield line.replace("\0", "\ufffd")

    names, width = header.names, len(header.names)
    reader = csv.reader(lines(), delimiter=header.separator, skipinitialspace=header.padded, strict=True)
    try:
        for _ in range(header.last_line):
            text.readline(MAX_RECORD_BYTES)
        while True:
            first_line, size = header.last_line + reader.line_num + 1, 0
            row_lines.clear()
            try:
                cells = next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if "end of data" in str(error):
                    raise BrokenFile(
                        f"A quote mark in the row at line {first_line} is never closed, or the file was cut short."
                    ) from None
                reason = 'A quoted cell has a stray quote mark. Write each one inside a cell twice ("").'
                yield Row(first_line, Unreadable(reason, "".join(row_lines)))
                continue
            if len(cells) > width and "".join(cells[width:]).strip():
                reason = (
                    f"The row has {len(cells)} cells and the header {width}. Put quotes around text with a separator."
                )
                yield Row(first_line, Unreadable(reason, "".join(row_lines)))
            elif any(map(str.strip, cells)) and not _repeats_header(cells, names):
                cells += [""] * (width - len(cells))
                yield Row(first_line, dict(zip(names, cells, strict=False)))
    except UnicodeDecodeError:
        raise BrokenFile(f"At or after line {first_line}: {NOT_UTF8}", code="not_utf8") from None


def _repeats_header(cells: list[str], names: tuple[str, ...]) -> bool:
    """Files that were joined end to end each bring their header."""
    return cells[0].strip('\ufeff" ') == names[0] and _distinct(cells)[1:] == names[1:]


def _distinct(cells: list[str]) -> tuple[str, ...]:
    """Empty cells after the last name are no columns. A repeated or missing name gets the column's number."""
    cells = [cell.strip().strip('"') for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    names: dict[str, None] = {}
    for number, cell in enumerate(cells, 1):
        names[cell if cell and cell not in names else f"{cell or 'column'} {number}"] = None
    return tuple(names)


def _lists_of_messages(names: tuple[str, ...]) -> Kind | None:
    listed = {plain_name(name) for name in find_columns(names[:1_000]).lists}
    return Kind.CHAT if (listed & {"messages", "conversations"} and len(names) > 1) or names == ("messages",) else None

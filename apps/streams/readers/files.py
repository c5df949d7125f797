"""Recognises an uploaded file by its content and reads it as records, without ever loading it whole."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, BinaryIO

from apps.connections.providers.records import Record
from apps.core.errors import InvalidInput
from apps.streams.readers.chat.log import chat_records
from apps.streams.readers.csv_cells import typed_rows
from apps.streams.readers.csv_rows import csv_rows, find_header
from apps.streams.readers.dates import DATE_ORDERS, Dates
from apps.streams.readers.export_times import with_iso_times
from apps.streams.readers.exports import braintrust_records, langfuse_records, langsmith_records
from apps.streams.readers.json_rows import json_rows
from apps.streams.readers.otlp.json_spans import otlp_records
from apps.streams.readers.recognition import Kind, recognise
from apps.streams.readers.rows import Notes, Row, Unreadable
from apps.streams.readers.unpacking import open_text

LABELS = {
    "braintrust": "Braintrust export",
    "langfuse": "Langfuse export",
    "langsmith": "LangSmith export",
    "otlp": "OpenTelemetry traces",
    "chat": "Chat log",
}

_EXPORTS = {"braintrust": braintrust_records, "langfuse": langfuse_records, "langsmith": langsmith_records}
_ROWS_TRIED = 200
_JSON_START = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|null|$))')
_JSON_LINE = re.compile(r'^\{ ?".*\}\s*$', re.MULTILINE)
_ACCEPTED = (
    "Turnlight reads Braintrust, Langfuse and LangSmith exports, OTLP/JSON, and chat logs. A chat log needs a "
    '"messages" list, or the fields "role" and "content", or the fields "question" and "answer".'
)


@dataclass(frozen=True)
class FileContents:
    format: str  # A key of LABELS.
    label: str
    records: Iterator[Record]  # Raises InvalidInput where the file breaks, after the records before that point.
    notes: list[str]  # Complete once the records have been read.


def read_file(file: BinaryIO, *, now: float, date_order: str | None = None) -> FileContents:
    """The file must be seekable, and stay open while the records are read. `now` dates messages without a time."""
    if date_order and date_order not in DATE_ORDERS:
        raise InvalidInput("The date order must be day-first or month-first.", code="wrong_date_order")
    stream, head = open_text(file)
    notes = Notes()
    dates = Dates(date_order, notes)
    is_json = not head.strip() or _JSON_START.match(head)
    if not is_json and (header := find_header(head)):
        if next(csv_rows(stream, header), None) is None:
            raise _empty()
        kind, syntax, rows = header.kind, "CSV", lambda: typed_rows(csv_rows(stream, header), header)
    elif is_json or _JSON_LINE.search(head):
        kind, syntax, rows = _json_kind(stream), "JSON", lambda: json_rows(stream)
    else:
        raise _unrecognised(f'Its first line is "{_printable(head.strip().splitlines()[0])}".')
    if kind is Kind.CHAT:
        records = chat_records(rows(), notes, dates=dates, now=now)
    elif kind is Kind.OTLP_SPAN:
        records = otlp_records(rows())
    else:
        records = _EXPORTS[kind.format](with_iso_times(rows, dates), notes)
    return FileContents(kind.format, f"{LABELS[kind.format]} ({syntax})", records, notes)


def _json_kind(stream: IO[bytes]) -> Kind:
    first: Row | None = None
    for row in islice(json_rows(stream), _ROWS_TRIED):
        if kind := recognise(row.value):
            return kind
        if row.listed_in == "observations":
            return Kind.LANGFUSE_OBSERVATION
        first = first or row
    if first is None:
        raise _empty()
    if type(first.value) is Unreadable:
        raise InvalidInput(f"Line {first.line}: {first.value.reason}", code="unreadable_file")
    if type(first.value) is dict:
        raise _unrecognised(f"Its first row has the fields: {_printable(', '.join(first.value)) or 'none'}.")
    raise _unrecognised("Its rows are not JSON objects.")


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:200])


def _unrecognised(finding: str) -> InvalidInput:
    return InvalidInput(f"The format of the file was not recognised. {finding} {_ACCEPTED}", code="unknown_format")


def _empty() -> InvalidInput:
    return InvalidInput("The file has no rows. Check the export's filters and export it again.", code="empty_file")

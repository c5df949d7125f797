"""Recognises an uploaded file by its content and reads it as records, without ever loading it whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

from apps.connections.providers.records import Record
from apps.core.errors import InvalidInput
from apps.streams.readers import exports
from apps.streams.readers.json_rows import json_rows
from apps.streams.readers.otlp.json_spans import otlp_records
from apps.streams.readers.recognition import recognise
from apps.streams.readers.rows import Notes


@dataclass(frozen=True)
class FileContents:
    format: str
    label: str
    records: Iterator[Record]
    notes: list[str]


def read_file(file: BinaryIO, *, now: float, date_order: str | None = None) -> FileContents:
    rows = json_rows(file)
    first = next(rows)
    if not (kind := recognise(first.value)):
        raise InvalidInput("The format of the file was not recognised.")
    notes = Notes()
    rows = chain([first], rows)
    records = otlp_records(rows) if kind.format == "otlp" else getattr(exports, f"{kind.format}_records")(rows, notes)
    return FileContents(kind.format, kind.format, records, notes)

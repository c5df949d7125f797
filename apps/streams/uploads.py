"""Reads a file into a stream's inbox, a batch at a time."""

import time
from collections.abc import Callable, Iterator
from typing import BinaryIO

from django.db import transaction

from apps.connections.providers.filters import compile_filters
from apps.connections.providers.records import Record
from apps.core import leases
from apps.core.background import wake
from apps.core.errors import InvalidInput, TurnlightError
from apps.core.jsontext import storable
from apps.streams import inbox
from apps.streams.models import Stream, Upload, lock_stream
from apps.streams.readers.files import read_file
from apps.streams.screening import ERASED_NAME, erased_file_names

BATCH_RECORDS = 2_000
BATCH_BYTES = 8 * 2**20


class BrokenOff(InvalidInput):
    def __init__(self, cause: str, *, kept: int, code: str) -> None:
        super().__init__(cause + (f" The {kept:,} records before that point were kept." if kept else ""), code=code)
        self.cause = cause


def store_file(
    stream: Stream,
    file: BinaryIO,
    *,
    name: str,
    date_order: str | None = None,
    on_batch: Callable[[], object] = lambda: None,
) -> Upload:
    """If the file breaks off, the records before that point stay, and the error says so."""
    name = storable(name)
    try:
        contents = read_file(file, now=time.time(), date_order=date_order)
    except TurnlightError as error:
        raise InvalidInput(f"{name}: {error.message}", code=error.code) from None
    with transaction.atomic():
        lock_stream(stream.pk)
        kept = ERASED_NAME if erased_file_names(stream.project_id, [name]) else name
        upload = Upload.objects.create(stream=stream, name=kept, format=contents.format, label=contents.label)
        row = Upload.objects.filter(pk=upload.pk)
        lease = leases.claim(row, upload.pk)
    assert lease
    broken: list[TurnlightError] = []
    barred = 0
    with leases.holding(lease):
        for batch in _batches(contents.records, compile_filters(stream.filters), broken):
            with transaction.atomic():
                upload.records += len(batch.by_key)
                upload.new_records += inbox.store(stream.pk, batch)
                row.update(records=upload.records, new_records=upload.new_records)
            barred += batch.barred
            on_batch()
        upload.notes, upload.complete = list(contents.notes), not broken
        if barred:
            upload.notes.append(
                f"{barred:,} records were left out, because they were erased or are older than the project retains."
            )
        upload.error = broken[0].message if broken else ""
        row.update(notes=upload.notes, complete=upload.complete, error=upload.error)
    wake()
    if broken:
        raise BrokenOff(f"{name}: {upload.error}", kept=upload.records, code=broken[0].code)
    return upload


def _batches(
    records: Iterator[Record], selects: Callable[[Record], bool], broken: list[TurnlightError]
) -> Iterator[inbox.Arrivals]:
    batch = inbox.Arrivals(selects)
    try:
        for record in records:
            batch.add(record)
            if len(batch.by_key) == BATCH_RECORDS or batch.bytes > BATCH_BYTES:
                yield batch
                batch = inbox.Arrivals(selects)
    except TurnlightError as error:
        broken.append(error)
    if batch.by_key:
        yield batch

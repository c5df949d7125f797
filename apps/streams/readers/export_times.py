"""Times that a spreadsheet or a script respelled in a provider's export."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from apps.connections.providers.values import as_seconds
from apps.core.times import to_iso
from apps.streams.readers.dates import MICRO, Dates
from apps.streams.readers.rows import BrokenFile, Row

_TIMES = ("created", "start_time", "end_time", "startTime", "endTime", "timestamp", "updatedAt")


def with_iso_times(read: Callable[[], Iterator[Row]], dates: Dates) -> Iterator[Row]:
    """`read` starts at the first row each time. If that row's times are respelled, the whole file is read twice."""
    respelled = False
    with suppress(BrokenFile):
        for row in read():
            if type(row.value) is dict:
                respelled = _respell(row, dates, 0) or respelled
                if not respelled:
                    break
    reading = dates.settle()
    for row in read():
        if respelled and type(row.value) is dict:
            _respell(row, dates, reading)
        yield row


def _respell(row: Row, dates: Dates, reading: int) -> bool:
    keys = [key for key in _TIMES if row.value.get(key) and as_seconds(row.value[key]) is None]
    for key in keys:
        with suppress(ValueError):
            row.value[key] = to_iso(dates.read(row.value[key], row.line)[reading] / MICRO)
    return bool(keys)

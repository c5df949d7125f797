"""Looks for text in everything that an installation stores, knowing nothing of its schema."""

import re
import subprocess
from compression import zstd
from contextlib import suppress

from django.conf import settings
from django.db import connection

_FRAME = re.compile(re.escape(zstd.compress(b"")[:4]))


def places_with(text, *, files=True):
    """The tables, and the files under TURNLIGHT_HOME, that have the text in any case, compressed or not."""
    wanted, places = text.lower().encode(), [*_tables(), *(_files() if files else ())]
    return {name for name, parts in places if any(wanted in part.lower() for part in _opened(parts))}


def _tables():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            if (connection.vendor, table) != ("sqlite", "search_index"):  # What it holds is in its shadow tables.
                cursor.execute(f'SELECT * FROM "{table}"')
                yield table, [_as_bytes(value) for row in cursor.fetchall() for value in row]


def _files():
    for path in settings.TURNLIGHT_HOME.rglob("*"):
        if path.is_file():
            yield path.name, [_read(path)]


def _read(path):
    # By another process, since closing a file here would drop the locks that this one's SQLite holds on it.
    return subprocess.run(["cat", path], capture_output=True, check=True).stdout


def _as_bytes(value):
    return bytes(value) if isinstance(value, bytes | memoryview) else str(value).encode()


def _opened(parts):
    for part in parts:
        yield part
        for frame in _FRAME.finditer(part):
            with suppress(zstd.ZstdError):
                yield zstd.ZstdDecompressor().decompress(part[frame.start() : frame.start() + 20_000])

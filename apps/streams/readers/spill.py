"""Scratch space on disk, for rows that must wait for later ones."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager


@contextmanager
def scratch_database(schema: str) -> Iterator[sqlite3.Connection]:
    """SQLite unlinks a nameless database as it opens it, so not even a crash leaves trace text behind."""
    with closing(sqlite3.connect("", check_same_thread=False)) as database:
        database.executescript(f"PRAGMA temp_store=FILE; PRAGMA journal_mode=OFF; PRAGMA cache_size=-16384; {schema}")
        yield database

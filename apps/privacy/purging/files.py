"""Takes deleted rows out of the database's files.

SQLite zeroes what it deletes, but not the copies that it left behind when it moved rows between pages.
"""

import sqlite3
from contextlib import closing

from django.db import connection

LARGEST_REWRITTEN = 512 * 2**20
"""Writers wait for a rewrite, and give up after 30 seconds. A larger database is left to `turnlight vacuum`."""

_WAIT_FOR_READERS_SECONDS = 1


def is_quick_to_rewrite() -> bool:
    if connection.vendor != "sqlite":
        return False
    with connection.cursor() as cursor:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return bool(cursor.execute(used).fetchone()[0] <= LARGEST_REWRITTEN)


def rewrite() -> None:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            return
        tables = ", ".join(map(connection.ops.quote_name, connection.introspection.table_names(cursor)))
        # The planner's statistics have samples of each column's values.
        cursor.execute(f"ANALYZE {tables}")
        # By itself, a full vacuum would copy the rows that a transaction in any other database is older than.
        for command in ("VACUUM", "VACUUM FULL"):
            cursor.execute(f"{command} {tables}, pg_statistic")


def empty_log() -> bool:
    """SQLite's write-ahead log has old copies of pages. False if a reader still needs it."""
    if connection.vendor != "sqlite":
        return True
    # Writers wait meanwhile, so this takes a connection of its own that soon gives up.
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=_WAIT_FOR_READERS_SECONDS)) as database:
        return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

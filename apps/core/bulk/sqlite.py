"""Many rows to a statement: each statement gives up the GIL, and may wait for it while holding the write lock."""

from collections.abc import Collection, Sequence

from django.db import connection
from django.db.models import Model

from apps.core.bulk.plain import Columns, Row, each, flat, values

# Few sizes, so that a connection compiles and keeps few statements.
_ROWS_PER_STATEMENT = (64, 8, 1)


def insert(model: type[Model], columns: Columns, rows: Collection[Row]) -> None:
    # The caller's transaction undoes a failure, so OR FAIL spares each statement a journal of its own.
    _run(f"INSERT OR FAIL INTO {model._meta.db_table} ({each('{}', columns)}) ", "", rows)


def reserve_ids(model: type[Model], count: int) -> Sequence[int]:
    with connection.cursor() as cursor:
        cursor.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
        last = cursor.fetchone()[0]
    return range(last + 1, last + 1 + count)


def update(model: type[Model], columns: Columns, rows: Collection[Row]) -> None:
    start = f"UPDATE OR FAIL {model._meta.db_table} SET {each('{0} = given.column{1}', columns)} FROM ("
    _run(start, f") given WHERE id = given.column{len(columns) + 1}", rows)


def lookup(model: type[Model], columns: Columns, by: Columns, keys: Collection[Row]) -> list[Row]:
    end = f") given CROSS JOIN {model._meta.db_table} t ON {each('t.{0} = given.column{1}', by, ' AND ')}"
    return _run(f"SELECT {each('t.{}', columns)} FROM (", end, keys)


def _run(start: str, end: str, rows: Collection[Row]) -> list[Row]:
    """Runs the statement with a VALUES list between its two parts, as often as it takes."""
    rows, done, found = list(rows), 0, []
    with connection.cursor() as cursor, connection.wrap_database_errors:
        for size in _ROWS_PER_STATEMENT:
            statement = start + values(len(rows[0]), size, "?") + end
            while len(rows) - done >= size:
                # Django's `execute` would search the whole statement for placeholders each time.
                found += cursor.connection.execute(statement, flat(rows[done : done + size]))
                done += size
    return found

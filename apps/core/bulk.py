"""Reads and writes of many rows at once, where the ORM would cost more than the database does.

Columns are named as on the model (`session_id`), and values are the database's own: JSON goes in and comes out as text.
A column left out of an insert needs a `db_default` or to be nullable.
"""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import chain
from typing import Any

from django.db import connection
from django.db.models import Model

Row = tuple[Any, ...]

_SQLITE_KEYS_PER_QUERY = 5_000


def insert(model: type[Model], columns: Sequence[str], rows: Collection[Row]) -> None:
    if not rows:
        return
    target = f"{model._meta.db_table} ({_names(columns)})"
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({_marks(columns)})", list(rows))
        else:
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)


def reserve_ids(model: type[Model], count: int) -> Sequence[int]:
    """Primary keys for rows about to be inserted in this transaction, so that other rows can point to them."""
    if not count:
        return []
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", [table])
            last = cursor.fetchone()[0]
            return range(last + 1, last + 1 + count)
        cursor.execute(
            "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)",
            [table, count],
        )
        return [row[0] for row in cursor.fetchall()]


def update(model: type[Model], columns: Sequence[str], rows: Collection[Row]) -> None:
    """Each row is the new values followed by the primary key."""
    if not rows:
        return
    table = model._meta.db_table
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            changes = ", ".join(f'"{name}" = %s' for name in columns)
            cursor.executemany(f"UPDATE {table} SET {changes} WHERE id = %s", list(rows))
        else:
            changes = ", ".join(f'"{name}" = given."{name}"' for name in columns)
            given = _unnest(model, (*columns, "id"))
            cursor.execute(f"UPDATE {table} t SET {changes} FROM {given} WHERE t.id = given.id", _arrays(rows))


def lookup(model: type[Model], columns: Sequence[str], *, by: Sequence[str], keys: Collection[Row]) -> list[Row]:
    """The rows whose `by` columns equal one of the distinct `keys`. An index should start with those columns."""
    if not keys:
        return []
    table = model._meta.db_table
    wanted = ", ".join(f't."{name}"' for name in columns)
    with connection.cursor() as cursor:
        if connection.vendor != "sqlite":
            match = " AND ".join(f't."{name}" = given."{name}"' for name in by)
            # OFFSET 0 keeps one index probe per key, also while statistics still say that a growing table is small.
            probe = f"LATERAL (SELECT {wanted} FROM {table} t WHERE {match} OFFSET 0) t"
            cursor.execute(f"SELECT t.* FROM {_unnest(model, tuple(by))}, {probe}", _arrays(keys))
            return cursor.fetchall()
        match = " AND ".join(f't."{name}" = given.column{number}' for number, name in enumerate(by, 1))
        keys, found = list(keys), []
        for start in range(0, len(keys), _SQLITE_KEYS_PER_QUERY):
            part = keys[start : start + _SQLITE_KEYS_PER_QUERY]
            values = ", ".join([f"({_marks(by)})"] * len(part))
            query = f"SELECT {wanted} FROM (VALUES {values}) given CROSS JOIN {table} t ON {match}"
            found += cursor.execute(query, list(chain.from_iterable(part))).fetchall()
        return found


def _names(columns: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in columns)


def _marks(columns: Sequence[str]) -> str:
    return ", ".join(["%s"] * len(columns))


@cache
def _unnest(model: type[Model], columns: tuple[str, ...]) -> str:
    types = {field.column: field.cast_db_type(connection) for field in model._meta.concrete_fields}
    return f"unnest({', '.join(f'%s::{types[name]}[]' for name in columns)}) AS given ({_names(columns)})"


def _arrays(rows: Collection[Row]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]

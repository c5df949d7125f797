"""COPY and arrays, in PostgreSQL's binary format."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import psycopg
from django.db import connection
from django.db.models import Model
from psycopg.types.json import set_json_dumps, set_json_loads

from apps.core.bulk.plain import Columns, Row, each


def insert(model: type[Model], columns: Columns, rows: Collection[Row]) -> None:
    statement = f"COPY {model._meta.db_table} ({each('{}', columns)}) FROM STDIN (FORMAT BINARY)"
    with _cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types(_types(model, columns))
        for row in rows:
            copy.write_row(row)


def reserve_ids(model: type[Model], count: int) -> Sequence[int]:
    query = "SELECT nextval((SELECT pg_get_serial_sequence(%s, 'id')::regclass)) FROM generate_series(1, %s)"
    with connection.cursor() as cursor:
        cursor.execute(query, [model._meta.db_table, count])
        return [row[0] for row in cursor.fetchall()]


def update(model: type[Model], columns: Columns, rows: Collection[Row]) -> None:
    changes, given = each("{0} = given.{0}", columns), _given(model, (*columns, "id"))
    with _cursor() as cursor:
        cursor.execute(
            f"UPDATE {model._meta.db_table} t SET {changes} FROM {given} WHERE t.id = given.id", _arrays(rows)
        )


def lookup(model: type[Model], columns: Columns, by: Columns, keys: Collection[Row]) -> list[Row]:
    match = each("t.{0} = given.{0}", by, " AND ")
    # OFFSET 0 keeps one index probe per key, also while statistics still say that a growing table is small.
    probe = f"LATERAL (SELECT {each('t.{}', columns)} FROM {model._meta.db_table} t WHERE {match} OFFSET 0) t"
    with _cursor() as cursor:
        return cursor.execute(f"SELECT t.* FROM {_given(model, by)}, {probe}", _arrays(keys), binary=True).fetchall()


@contextmanager
def _cursor() -> Iterator[psycopg.Cursor[Row]]:
    """Django's own cursors speak only text."""
    with connection.cursor() as ours, connection.wrap_database_errors, psycopg.Cursor(ours.connection) as cursor:
        set_json_dumps(str.encode, cursor)
        set_json_loads(_as_text, cursor)
        yield cursor


def _as_text(json: str | bytes) -> str:
    return json if isinstance(json, str) else json.decode()


@cache
def _types(model: type[Model], columns: Columns) -> list[str]:
    """Without lengths, since a cast to `varchar(10)` would cut short a value that the column refuses."""
    types = {field.column: str(field.cast_db_type(connection)) for field in model._meta.concrete_fields}
    return [types[name].partition("(")[0] for name in columns]


def _given(model: type[Model], columns: Columns) -> str:
    arrays = ", ".join(f"%b::{type}[]" for type in _types(model, columns))
    return f"unnest({arrays}) AS given ({each('{}', columns)})"


def _arrays(rows: Collection[Row]) -> list[list[Any]]:
    return [list(column) for column in zip(*rows, strict=True)]

"""The statements that every database takes, and that are quickest for one row or a few."""

from collections.abc import Collection, Iterable
from functools import cache
from itertools import chain
from typing import Any

from django.db import connection
from django.db.models import Model

Row = tuple[Any, ...]
Columns = tuple[str, ...]


def insert(model: type[Model], columns: Columns, rows: Collection[Row]) -> None:
    statement = f"INSERT INTO {model._meta.db_table} ({each('{}', columns)}) {values(len(columns), len(rows))}"
    with connection.cursor() as cursor:
        cursor.execute(statement, flat(rows))


def update(model: type[Model], columns: Columns, row: Row) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE {model._meta.db_table} SET {each('{} = %s', columns)} WHERE id = %s", row)


def lookup(model: type[Model], columns: Columns, by: Columns, key: Row) -> list[Row]:
    query = f"SELECT {each('t.{}', columns)} FROM {model._meta.db_table} t WHERE {each('t.{} = %s', by, ' AND ')}"
    with connection.cursor() as cursor:
        cursor.execute(query, key)
        return cursor.fetchall()


@cache
def each(pattern: str, columns: Columns, separator: str = ", ") -> str:
    """The pattern for each column, filled with its quoted name and its number."""
    return separator.join(pattern.format(f'"{name}"', number) for number, name in enumerate(columns, 1))


def values(width: int, count: int, mark: str = "%s") -> str:
    return "VALUES " + ", ".join([f"({', '.join([mark] * width)})"] * count)


def flat(rows: Iterable[Row]) -> list[Any]:
    return list(chain.from_iterable(rows))

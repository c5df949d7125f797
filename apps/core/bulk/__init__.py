"""Reads and writes of many rows at once, where the ORM would cost more than the database does.

Columns are named as on the model (`session_id`), and values are the database's own: JSON goes in and comes out as text.
A column left out of an insert needs a `db_default` or to be nullable. Write inside a transaction.
"""

from collections.abc import Collection, Sequence
from importlib import import_module
from types import ModuleType

from django.db import connection
from django.db.models import Model

from apps.core.bulk import plain
from apps.core.bulk.plain import Row

__all__ = ["Row", "insert", "lookup", "reserve_ids", "update"]

_FEW = 8


def insert(model: type[Model], columns: Sequence[str], rows: Collection[Row]) -> None:
    if len(rows) > _FEW:
        _vendor().insert(model, tuple(columns), rows)
    elif rows:
        plain.insert(model, tuple(columns), rows)


def reserve_ids(model: type[Model], count: int) -> Sequence[int]:
    """Primary keys for rows about to be inserted in this transaction, so that other rows can point to them."""
    return _vendor().reserve_ids(model, count) if count else []


def update(model: type[Model], columns: Sequence[str], rows: Collection[Row]) -> None:
    """Each row is the new values followed by the primary key."""
    if len(rows) > 1:
        _vendor().update(model, tuple(columns), rows)
    elif rows:
        plain.update(model, tuple(columns), *rows)


def lookup(model: type[Model], columns: Sequence[str], *, by: Sequence[str], keys: Collection[Row]) -> list[Row]:
    """The rows whose `by` columns equal one of the distinct `keys`. An index should start with those columns."""
    if len(keys) > 1:
        return _vendor().lookup(model, tuple(columns), tuple(by), keys)
    return plain.lookup(model, tuple(columns), tuple(by), *keys) if keys else []


def _vendor() -> ModuleType:
    # Imported only when used, because psycopg would cost a SQLite installation memory.
    return import_module(f"{__name__}.{connection.vendor}")

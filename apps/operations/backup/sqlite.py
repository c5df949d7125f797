"""Backup and restore on SQLite. A restore builds a new file, which then takes the place of the old."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import OperationalError, connection, transaction

from apps.core.errors import Conflict
from apps.core.outages import BUSY, outage_of
from apps.operations.backup.tables import Field
from config.files import move_durably


@contextmanager
def snapshot() -> Iterator[None]:
    # Django's transactions take the write lock, which would stop the server for as long as the backup runs.
    _run("BEGIN DEFERRED")
    try:
        yield
    finally:
        connection.connection.rollback()


def read_rows(table: str, fields: Sequence[Field]) -> Iterator[Sequence[Any]]:
    columns = ", ".join(f'"{field.column}"' for field in fields)
    with connection.wrap_database_errors:
        yield from connection.connection.execute(f'SELECT {columns} FROM "{table}"')


def last_id(table: str, column: str) -> int:
    return _run("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = %s", table)[0][0]


def set_last_id(table: str, column: str, last: int) -> None:
    _run("DELETE FROM sqlite_sequence WHERE name = %s", table)
    _run("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", table, last)


def holds_data() -> bool:
    return bool(_run("SELECT 1 FROM sqlite_master LIMIT 1"))


def require_unused() -> None:
    """Leaving WAL mode needs the database to itself, and folds the log into the file. Connecting enters it again."""
    try:
        _run("PRAGMA busy_timeout = 0")
        _run("PRAGMA journal_mode = DELETE")
    except OperationalError as error:
        if outage_of(error) != BUSY:
            raise
        raise Conflict("The database is in use. Stop the server and its workers first.") from None


@contextmanager
def emptied() -> Iterator[None]:
    """The block works on an empty database, which replaces the real one if the block ends well."""
    path = Path(connection.settings_dict["NAME"])
    draft = path.with_name(f"{path.name}.partial")
    _point_at(draft)
    _remove(draft)
    try:
        # A crash leaves only a draft, so nothing needs a log or the disk's confirmation until it is moved.
        _run("PRAGMA journal_mode = MEMORY")
        _run("PRAGMA synchronous = OFF")
        yield
        _point_at(path)
        require_unused()
        connection.close()
        move_durably(draft, path)
    finally:
        _point_at(path)
        _remove(draft)


@contextmanager
def loading(tables: Sequence[str]) -> Iterator[None]:
    """Indexes are built once, at the end. Of the triggers, only those that fill a virtual table fire, since a backup
    holds what the others wrote."""
    virtual = [name for (name,) in _run("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%%'")]
    extras = _run("SELECT type, name, sql FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql NOT NULL")
    extras = [(kind, name, sql) for kind, name, sql in extras if not any(f"INTO {one} " in sql for one in virtual)]
    with connection.constraint_checks_disabled(), transaction.atomic():
        for kind, name, _ in extras:
            _run(f'DROP {kind} "{name}"')
        yield
        for _, _, sql in extras:
            _run(sql.replace("%", "%%"))
        connection.check_constraints()


def _point_at(path: Path) -> None:
    connection.close()
    connection.settings_dict["NAME"] = path


def _remove(path: Path) -> None:
    for ending in ("", "-wal", "-shm", "-journal"):
        Path(f"{path}{ending}").unlink(missing_ok=True)


def _run(statement: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        return cursor.execute(statement, parameters).fetchall()

"""Backup and restore on PostgreSQL. A restore is one transaction, from the first drop to the last migration."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from django.db import connection, models, transaction

from apps.core.errors import Conflict
from apps.operations.backup.tables import Field

_OTHER_CLIENTS = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'
    AND application_name LIKE 'turnlight:%' AND application_name <> current_setting('application_name')
"""
_DROP_BY_PREFIX = """
    SELECT format('DROP TABLE IF EXISTS %%I CASCADE', tablename) FROM pg_tables
    WHERE schemaname = current_schema() AND tablename ^@ ANY(%s)
    UNION ALL
    SELECT format('DROP FUNCTION IF EXISTS %%s CASCADE', oid::regprocedure) FROM pg_proc
    WHERE pronamespace = current_schema()::regnamespace AND proname ^@ ANY(%s)
"""
# Pairs of statements that take something away and bring it back.
_FOREIGN_KEYS = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY(%s::regclass[])
"""
_INDEXES = """
    SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid) FROM pg_index
    WHERE indrelid = ANY(%s::regclass[]) AND indexrelid NOT IN (SELECT conindid FROM pg_constraint)
"""


@contextmanager
def snapshot() -> Iterator[None]:
    with transaction.atomic():
        _run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield


def read_rows(table: str, fields: Sequence[Field]) -> Iterator[Sequence[Any]]:
    columns = ", ".join(f'"{field.column}"' + "::text" * isinstance(field, models.JSONField) for field in fields)
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        yield from cursor.stream(f'SELECT {columns} FROM "{table}"', binary=True)


def last_id(table: str, column: str) -> int:
    return _run("SELECT coalesce(pg_sequence_last_value(pg_get_serial_sequence(%s, %s)), 0)", table, column)[0][0]


def set_last_id(table: str, column: str, last: int) -> None:
    _run("SELECT setval(pg_get_serial_sequence(%s, %s), %s, %s)", table, column, max(last, 1), last > 0)


def holds_data() -> bool:
    return "django_migrations" in connection.introspection.table_names()


def require_unused() -> None:
    if _run(_OTHER_CLIENTS):
        raise Conflict("The database is in use. Stop every server and worker first.")


@contextmanager
def emptied() -> Iterator[None]:
    """The block works on an empty database, which replaces the real one if the block ends well."""
    with transaction.atomic():
        if holds_data():
            apps = {app for (app,) in _run("SELECT app FROM django_migrations")}
            if apps and "projects_apikey" not in connection.introspection.table_names():
                raise Conflict("This database belongs to another program. Give Turnlight one of its own.")
            # By name, since a newer version may have made tables that this one does not know.
            prefixes = [f"{app}_" for app in (*apps, "django")]
            for (statement,) in _run(_DROP_BY_PREFIX, prefixes, prefixes):
                _run(statement)
        yield


@contextmanager
def loading(tables: Sequence[str]) -> Iterator[None]:
    """Indexes and foreign keys are built once, at the end. Triggers do not fire: a backup holds what they wrote."""
    _run("SET CONSTRAINTS ALL IMMEDIATE")
    steps = _run(_FOREIGN_KEYS, list(tables)) + _run(_INDEXES, list(tables))
    steps += [[f'ALTER TABLE "{table}" {verb} TRIGGER USER' for verb in ("DISABLE", "ENABLE")] for table in tables]
    for take_away, _ in steps:
        _run(take_away)
    yield
    for _, bring_back in reversed(steps):
        _run(bring_back)
    _run("ANALYZE " + ", ".join(f'"{table}"' for table in tables))


def _run(statement: str, *parameters: Any) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else []

"""Makes the database what a backup says, all at once or not at all."""

from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from django.apps import apps
from django.core.management import call_command
from django.db import DataError, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from apps.core import bulk, keys, rotation
from apps.core.database import create_queues, require_known, schema_lock
from apps.core.errors import Conflict
from apps.core.models import Leased, Worker
from apps.operations.backup.archive import BadBackup, Header, Part, Rows, Table, damaged, read_parts
from apps.operations.backup.engines import engine
from apps.operations.backup.tables import fields_of, from_portable, models_by_table


class Restored(NamedTuple):
    made_at: float
    rows: int
    lost_secrets: int


def restore(file: BinaryIO, *, replace: bool = False, lost_key: bool = False) -> Restored:
    """The backup's secrets need its encryption key, unless `lost_key` gives them up. The secret key may be any."""
    parts = read_parts(file)
    if not isinstance(header := next(parts), Header):
        raise damaged()
    if header.key_fingerprint and not lost_key:
        keys.key_for(header.key_fingerprint)
    with schema_lock():
        if engine().holds_data() and not replace:
            raise Conflict("The database is not empty. --replace deletes everything in it and restores the backup.")
        engine().require_unused()
        with engine().emptied():
            rows = _load(_create_tables(set(header.migrations)), parts)
            # Also with nothing left to apply, since this is what adds newer models' permissions.
            call_command("migrate", verbosity=0, skip_checks=True)
            create_queues()
            _forget_workers()
            lost = rotation.give_up_lost_secrets() if lost_key else 0
            rotation.use_own_secret_key()
            rotation.check_secrets()
    return Restored(header.made_at, rows, lost)


def _create_tables(migrations: set[tuple[str, str]]) -> dict[str, type[Model]]:
    executor = MigrationExecutor(connection)
    require_known(migrations, executor.loader, subject="The backup")
    everything = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(None, [step for step in everything if (step[0].app_label, step[0].name) in migrations])
    return models_by_table(executor.loader, migrations)


def _load(tables: dict[str, type[Model]], parts: Iterator[Part]) -> int:
    loaded: dict[str, Table] = {}
    table, count = None, 0
    try:
        with engine().loading(list(tables)):
            for part in parts:
                if isinstance(part, Table):
                    table = loaded[part.name] = part
                    _clear(table, tables)
                elif isinstance(part, Rows) and table:
                    fields = [fields_of(tables[table.name])[column] for column in table.columns]
                    bulk.insert(tables[table.name], table.columns, [*map(tuple, from_portable(fields, part.values))])
                    count += len(part.values)
            if loaded.keys() != tables.keys():
                raise damaged()
    except Exception as error:
        # Damage can show as any kind of bad row before the checksum at the end gives it away.
        for _ in parts:
            pass
        if isinstance(error, DataError | IntegrityError):
            raise BadBackup(f"The database refused rows of the backup: {str(error).splitlines()[0]}") from None
        raise
    for name, table in loaded.items():
        if counter := tables[name]._meta.auto_field:
            engine().set_last_id(name, counter.column, table.last_id)
    return count


def _clear(table: Table, tables: dict[str, type[Model]]) -> None:
    """A migration may have put rows there, which the backup has too."""
    if table.name not in tables or set(table.columns) != fields_of(tables[table.name]).keys():
        raise damaged()
    with connection.cursor() as cursor:
        cursor.execute(f'DELETE FROM "{table.name}"')


def _forget_workers() -> None:
    Worker.objects.all().delete()
    for model in apps.get_models():
        if issubclass(model, Leased):
            model._base_manager.exclude(lease_token=0).update(lease_token=0, lease_until=0)

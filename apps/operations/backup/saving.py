"""Writes one snapshot of the database, while others go on using it."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Max, Model

from apps.core.database import require_known, schema_lock
from apps.core.errors import Conflict, NotFound
from apps.core.models import Installation
from apps.operations.backup.archive import SIGNATURE, End, Header, Part, Rows, Table, write_parts
from apps.operations.backup.engines import engine
from apps.operations.backup.tables import fields_of, models_by_table, to_portable
from config.files import replacing

BATCH_BYTES = 2**20


def back_up_to(path: Path) -> None:
    if path.exists() and not (path.is_file() and _is_backup(path)):
        raise Conflict(f"{path} exists and is not a backup, so it was left alone.")
    with replacing(path) as file:
        back_up(file)


def back_up(file: BinaryIO) -> None:
    """Of the tables as they are: nothing is migrated, and no key is needed."""
    with schema_lock(shared=True), engine().snapshot(), closing(_parts()) as parts:
        write_parts(file, parts)


def _parts() -> Generator[Part]:
    loader = MigrationLoader(connection)
    if not (migrations := set(loader.applied_migrations)):
        raise NotFound("The database is empty. Check that TURNLIGHT_HOME and DATABASE_URL are those of the server.")
    require_known(migrations, loader, subject="The database")
    tables = models_by_table(loader, migrations)
    installation = tables.get(Installation._meta.db_table)
    key = installation._base_manager.values_list("encryption_fingerprint", flat=True).first() if installation else None
    yield Header(made_at=time.time(), migrations=sorted(migrations), key_fingerprint=key)
    for name, model in tables.items():
        fields = fields_of(model)
        yield Table(name, list(fields), _last_id(model))
        with closing(engine().read_rows(name, list(fields.values()))) as rows:
            yield from map(Rows, _batches(to_portable(list(fields.values()), rows)))
    yield End()


def _last_id(model: type[Model]) -> int:
    if not (counter := model._meta.auto_field):
        return 0
    # PostgreSQL's counter does not follow a row that was given its id.
    highest = model._base_manager.aggregate(id=Max("pk"))["id"] or 0
    return max(highest, engine().last_id(model._meta.db_table, counter.column))


def _batches(rows: Iterable[Sequence[Any]]) -> Iterator[list[msgspec.Raw]]:
    encode, batch, size = msgspec.msgpack.encode, [], 0
    for row in rows:
        batch.append(msgspec.Raw(packed := encode(row)))
        if (size := size + len(packed)) >= BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _is_backup(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(SIGNATURE)) in (SIGNATURE, b"")

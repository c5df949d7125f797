"""Brings the database up to date, however many processes and machines start at once."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.core.management import call_command
from django.db import Error, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader

from apps.core import keys
from apps.core.background import Lane, queue
from apps.core.errors import Conflict
from apps.core.models import Installation
from apps.core.rotation import check_secrets

_ADVISORY_LOCK = int.from_bytes(b"turnligh")


@contextmanager
def schema_lock(*, shared: bool = False) -> Iterator[None]:
    """Held alone to change tables or keys, and shared to rely on them. A process that dies lets go of it."""
    if connection.vendor == "sqlite":
        with open(f"{connection.settings_dict['NAME']}.lock", "a") as file:  # noqa: PTH123
            fcntl.flock(file, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
            yield
        return
    kind = "_shared" if shared else ""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_advisory_lock{kind}(%s)", [_ADVISORY_LOCK])
    try:
        yield
    finally:
        with suppress(Error), connection.cursor() as cursor:
            cursor.execute(f"SELECT pg_advisory_unlock{kind}(%s)", [_ADVISORY_LOCK])


def prepare_database() -> None:
    with schema_lock(shared=True):
        is_ready = _is_migrated() and Installation.objects.exists()
    if not is_ready:
        with schema_lock():
            migrate()
            keys.installation()
    check_secrets()


def migrate() -> None:
    if not _is_migrated():
        call_command("migrate", verbosity=0, skip_checks=True)
    create_queues()


def create_queues() -> None:
    queue(Lane.LOCAL).huey.storage.initialize_schema()


def require_known(migrations: set[tuple[str, str]], loader: MigrationLoader, *, subject: str) -> None:
    squashed = {tuple(old) for migration in loader.disk_migrations.values() for old in migration.replaces}
    if unknown := migrations - loader.disk_migrations.keys() - squashed:
        raise Conflict(
            f"{subject} is from a newer Turnlight, or from another program: this one does not know its migration "
            f"{'.'.join(min(unknown))}. Install the version that wrote it."
        )


def _is_migrated() -> bool:
    executor = MigrationExecutor(connection)
    require_known(set(executor.loader.applied_migrations), executor.loader, subject="The database")
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())

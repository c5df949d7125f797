"""The base of Turnlight's own commands."""

import fcntl
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from rest_framework.exceptions import ValidationError

from apps.core.background import Lane, queue
from apps.core.errors import TurnlightError
from apps.core.serializers import flatten_errors


class TurnlightCommand(BaseCommand):
    """Brings the database up to date first, and reports a refusal as one line instead of a traceback."""

    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            prepare_database()
            return super().execute(*args, **options)
        except TurnlightError as error:
            raise CommandError(error.message) from None
        except ValidationError as error:
            lines = [f"{field}: {' '.join(messages)}" for field, messages in flatten_errors(error.detail).items()]
            raise CommandError("\n".join(lines)) from None
        except OperationalError as error:
            raise CommandError(f"The database cannot be used: {error}") from None


def prepare_database() -> None:
    with (settings.TURNLIGHT_HOME / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)
        queue(Lane.LOCAL).huey.storage.initialize_schema()

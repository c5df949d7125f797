"""The base of Turnlight's own commands."""

from typing import Any

from django.core.management import BaseCommand, CommandError
from rest_framework.exceptions import ValidationError

from apps.core.database import prepare_database
from apps.core.errors import TurnlightError
from apps.core.outages import outage_of
from apps.core.serializers import flatten_errors
from config.keys import WrongKey


class TurnlightCommand(BaseCommand):
    """Brings the database up to date and checks the keys first, and reports a refusal without a traceback."""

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
            self.prepare_database()
            return super().execute(*args, **options)
        except TurnlightError as error:
            raise CommandError(error.message) from None
        except ValidationError as error:
            lines = [f"{field}: {' '.join(messages)}" for field, messages in flatten_errors(error.detail).items()]
            raise CommandError("\n".join(lines)) from None
        except WrongKey as error:
            raise CommandError(str(error)) from None
        except Exception as error:
            if not (outage := outage_of(error)):
                raise
            raise CommandError(f"{outage.message} ({str(error).strip().splitlines()[0]})") from None

    def prepare_database(self) -> None:
        prepare_database()

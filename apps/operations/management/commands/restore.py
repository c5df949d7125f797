import sys
import time
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, BinaryIO

from django.core.management import CommandError

from apps.core.commands import TurnlightCommand
from apps.core.errors import TurnlightError
from apps.core.outages import DAMAGED, outage_of
from apps.operations.backup.restoring import restore
from apps.operations.wording import lost_secrets_note


class Command(TurnlightCommand):
    help = "Fill the database from a backup of SQLite or PostgreSQL, by this version or an older one."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="- is standard input")
        parser.add_argument("--replace", action="store_true", help="delete what the database holds now")
        parser.add_argument(
            "--lost-key", action="store_true", help="give up the stored secrets that no key at hand can read"
        )

    def prepare_database(self) -> None:
        """The tables are made as the backup had them."""

    def handle(self, *, file: str, replace: bool, lost_key: bool, **options: Any) -> None:
        try:
            with _open(file) as source:
                restored = restore(source, replace=replace, lost_key=lost_key)
        except TurnlightError as error:
            raise CommandError(f"{error.message} Nothing was changed.") from None
        except Exception as error:
            if outage_of(error) == DAMAGED:
                raise CommandError(f"The database is damaged ({error}). Move it away, and run this again.") from None
            raise
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(restored.made_at))
        self.stdout.write(f"Restored {restored.rows:,} rows, as they were at {when}.")
        if lost_key:
            self.stdout.write(lost_secrets_note(restored.lost_secrets))


def _open(file: str) -> BinaryIO:
    try:
        return sys.stdin.buffer if file == "-" else Path(file).open("rb")
    except OSError as error:
        raise CommandError(f"{file} cannot be read: {error.strerror}.") from None

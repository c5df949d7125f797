import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from apps.core.commands import TurnlightCommand
from apps.operations.backup.saving import back_up, back_up_to


class Command(TurnlightCommand):
    help = "Write a consistent copy of the database, without its keys. The server can keep running."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", metavar="FILE", help="an earlier backup there is replaced; - is standard output")

    def prepare_database(self) -> None:
        """A backup before an upgrade must not be the upgrade."""

    def handle(self, *, file: str, **options: Any) -> None:
        try:
            if file != "-":
                back_up_to(Path(file).resolve())
                self.stdout.write(f"Wrote {file}, {Path(file).stat().st_size:,} bytes.")
                self.stdout.write("Restoring it needs the encryption key, which is not in it. Keep a copy elsewhere.")
            elif sys.stdout.isatty():
                raise CommandError("A backup is not for a terminal. Name a file, or redirect the output.")
            else:
                back_up(sys.stdout.buffer)
                sys.stdout.buffer.flush()
        except OSError as error:
            raise CommandError(f"{file} cannot be written: {error.strerror}. No backup was made.") from None

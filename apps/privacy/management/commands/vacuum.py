from typing import Any

from apps.core.commands import TurnlightCommand
from apps.core.errors import Conflict
from apps.privacy.purging import files


class Command(TurnlightCommand):
    help = "Rewrite the database's files without what was deleted. Nothing else can write meanwhile."

    def handle(self, **options: Any) -> None:
        files.rewrite()
        if not files.empty_log():
            raise Conflict("Another process is reading the database's log. Stop it, and run this again.")
        self.stdout.write("The database's files have been rewritten.")

import time
from typing import Any

from apps.core.commands import TurnlightCommand
from apps.core.errors import Conflict
from apps.privacy.purging import files

LONGEST_WAIT = 60


class Command(TurnlightCommand):
    help = "Rewrite the database's files without what was deleted. Nothing else can write meanwhile."

    def handle(self, **options: Any) -> None:
        files.rewrite()
        # A running server is likely to be copying the rewritten pages out of the log itself.
        deadline = time.monotonic() + LONGEST_WAIT
        while not files.empty_log():
            if time.monotonic() > deadline:
                raise Conflict("Another process is reading the database's log. Stop it, and run this again.")
            time.sleep(0.2)
        self.stdout.write("The database's files have been rewritten.")

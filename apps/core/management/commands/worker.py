from typing import Any

from apps.core.background import stopping
from apps.core.commands import TurnlightCommand
from apps.core.worker import working


class Command(TurnlightCommand):
    help = "Run background workers alone. `serve` already includes one set."

    def handle(self, **options: Any) -> None:
        with working():
            stopping.wait()

from typing import Any

from apps.core.commands import TurnlightCommand
from apps.core.worker import run_worker


class Command(TurnlightCommand):
    help = "Run background workers alone. `serve` already includes one set."

    def handle(self, **options: Any) -> None:
        run_worker()

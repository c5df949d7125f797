from argparse import ArgumentParser
from typing import Any

from apps.core.commands import TurnlightCommand
from apps.projects.services import create_key, ensure_project


class Command(TurnlightCommand):
    help = "Print a new full-access API key as the last line."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", metavar="NAME", help="created if need be; the first project by default")

    def handle(self, *, project: str | None, **options: Any) -> None:
        found = ensure_project(project)
        key = create_key(found, name="Command line")
        self.stderr.write(f"A new API key for {found.name}. It is not shown again.", style_func=str)
        self.stdout.write(key)

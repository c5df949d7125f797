from argparse import ArgumentParser
from typing import Any

from apps.core.commands import TurnlightCommand
from apps.core.errors import InvalidInput
from apps.projects.models import ApiKey
from apps.projects.services import create_key, ensure_project


class Command(TurnlightCommand):
    help = "Print a new API key as the last line."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", metavar="NAME", help="created if need be; the first project by default")
        parser.add_argument("--limited", action="store_true", help="it can send data, but read and change nothing")
        parser.add_argument("--name", default="Command line", help="what the portal lists it as")

    def handle(self, *, project: str | None, limited: bool, name: str, **options: Any) -> None:
        if not 0 < len(name) <= 120:
            raise InvalidInput("A key's name has 1 to 120 characters.")
        found, scope = ensure_project(project), ApiKey.Scope.LIMITED if limited else ApiKey.Scope.FULL
        key = create_key(found, name=name, scope=scope)
        self.stderr.write(f"A new {scope} API key for {found.name}. It is not shown again.", style_func=str)
        self.stdout.write(key)

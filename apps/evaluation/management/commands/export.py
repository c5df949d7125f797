import os
import sys
from argparse import ArgumentParser
from typing import Any

from apps.core import jsontext
from apps.core.commands import TurnlightCommand
from apps.evaluation.outcomes.export import export_sessions
from apps.projects.models import Project
from apps.projects.services import find_project


class Command(TurnlightCommand):
    help = "Write every conversation and its verdict to standard output as JSON Lines, oldest first."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--project", metavar="NAME", help="the project to export; by default the oldest")

    def handle(self, *args: Any, project: str | None, **options: Any) -> None:
        if project is None and not Project.objects.exists():
            return
        sessions = export_sessions(find_project(project).pk)
        try:
            sys.stdout.buffer.writelines(jsontext.encode(session) + b"\n" for session in sessions)
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # The reader has had enough, as `head` does. Python flushes once more on exit, which must not fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

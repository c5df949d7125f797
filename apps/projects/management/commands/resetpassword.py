from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User

from apps.core.commands import TurnlightCommand
from apps.core.errors import NotFound
from apps.projects.accounts.resets import reset_path


class Command(TurnlightCommand):
    help = "Print a one-time link with which someone chooses a new password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("username")

    def handle(self, *, username: str, **options: Any) -> None:
        if not (user := User.objects.filter(username=username, is_active=True).first()):
            raise NotFound(f"There is no active account called {username}.")
        minutes = settings.PASSWORD_RESET_TIMEOUT // 60
        note = f"This link sets {username}'s password. It works once, within {minutes} minutes."
        if not settings.TURNLIGHT_PUBLIC_URL:
            note += " Put the server's address in front of it."
        self.stderr.write(note, style_func=str)
        self.stdout.write(settings.TURNLIGHT_PUBLIC_URL + reset_path(user))

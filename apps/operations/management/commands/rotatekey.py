from argparse import ArgumentParser
from typing import Any

from django.conf import settings

from apps.core import keys, rotation
from apps.core.commands import TurnlightCommand
from apps.core.database import migrate, schema_lock
from apps.operations.wording import lost_secrets_note


class Command(TurnlightCommand):
    help = (
        "Encrypt the stored secrets with a new key: the first in TURNLIGHT_ENCRYPTION_KEYS if that is set, and "
        "otherwise one that is added to encryption.key. The server can keep running."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        instead = parser.add_mutually_exclusive_group()
        instead.add_argument("--secret", action="store_true", help="change the key that signs sign-ins instead")
        instead.add_argument(
            "--lost-key", action="store_true", help="give up the secrets that no key at hand can read, and carry on"
        )

    def prepare_database(self) -> None:
        """The keys may be wrong, which is what two of the options are for."""

    def handle(self, *, secret: bool, lost_key: bool, **options: Any) -> None:
        with schema_lock():
            migrate()
            if secret:
                rotation.rotate_secret_key()
                self.stdout.write("The secret key has changed. Restart every server; everybody must sign in again.")
            elif lost_key:
                self.stdout.write(lost_secrets_note(rotation.give_up_lost_secrets()))
            else:
                self._rotate()

    def _rotate(self) -> None:
        before = keys.installation().encryption_fingerprint
        moved = rotation.rotate_encryption_key()
        if not settings.TURNLIGHT_ENCRYPTION_KEYS:
            advice = f"The new key is the first line of {keys.encryption_file()}. Copy that file to a safe place."
        elif moved or keys.installation().encryption_fingerprint != before:
            advice = "Only the first key in TURNLIGHT_ENCRYPTION_KEYS is in use now."
        else:
            self.stdout.write(
                "The first key in TURNLIGHT_ENCRYPTION_KEYS is already the only one in use. To change it, put a new "
                "one from `openssl rand -base64 32` before it on every machine, restart them, and run this again."
            )
            return
        self.stdout.write(f"Secrets encrypted anew: {moved:,}. {advice} Earlier backups still need the earlier keys.")

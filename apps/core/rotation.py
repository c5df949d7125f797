"""Changing keys. Every step leaves each secret under a key that is still listed, so a crash loses nothing."""

import secrets
import socket
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.db.models import QuerySet, TextField, Value
from django.db.models.functions import Cast

from apps.core import keys
from apps.core.errors import Conflict
from apps.core.fields import EncryptedTextField
from apps.core.models import Installation, Worker
from config.keys import new_encryption_key, read_keys, write_keys


class StoredSecret(NamedTuple):
    row: QuerySet[Any]
    """Empty once the secret has changed."""

    column: str
    token: str

    def replace(self, text: str) -> int:
        return self.row.update(**{self.column: text})


def stored_secrets() -> Iterator[StoredSecret]:
    for model in apps.get_models():
        for field in model._meta.concrete_fields:
            if isinstance(field, EncryptedTextField):
                rows = model._base_manager.annotate(stored_token=Cast(field.name, TextField()))
                for pk, token in rows.values_list("pk", "stored_token"):
                    if token:
                        yield StoredSecret(rows.filter(pk=pk, stored_token=Value(token)), field.name, token)


def check_secrets() -> None:
    """Raises `WrongKey` unless this process has the installation's keys and can read every secret."""
    keys.check_keys()
    for secret in stored_secrets():
        keys.decrypt(secret.token)


def rotate_encryption_key() -> int:
    """Change to the first key in the environment, or to a new one in the file. Returns how many secrets moved."""
    check_secrets()
    if not settings.TURNLIGHT_ENCRYPTION_KEYS:
        _require_one_machine("TURNLIGHT_ENCRYPTION_KEYS")
        write_keys(keys.encryption_file(), [new_encryption_key(), *read_keys(keys.encryption_file())])
    key, moved = keys.key_for(_use_first_key()), 0
    # A request that was under way may still store a secret under the old key, which the next pass finds.
    while stale := [secret for secret in stored_secrets() if keys.try_key(key, secret.token) is None]:
        moved += sum(secret.replace(keys.decrypt(secret.token)) for secret in stale)
    return moved


def give_up_lost_secrets() -> int:
    """Carry on with the keys at hand. Returns how many secrets they could not read."""
    _use_first_key()
    readers = keys.encryption_keys().values()
    lost = [one for one in stored_secrets() if all(keys.try_key(key, one.token) is None for key in readers)]
    # Not blank, since a source whose token is blank would take pushes from anyone.
    return sum(secret.replace(f"lost-{secrets.token_hex(16)}") for secret in lost)


def rotate_secret_key() -> None:
    """Change to the key in the environment, or to a new one in the file."""
    if not settings.TURNLIGHT_SECRET_KEY:
        _require_one_machine("TURNLIGHT_SECRET_KEY")
        keys.replace_secret_file()
    use_own_secret_key()


def use_own_secret_key() -> None:
    Installation.objects.filter(pk=keys.installation().pk).update(secret_fingerprint=keys.adopt_secret_key())


def _use_first_key() -> str:
    first = keys.first_encryption_key()
    others = Installation.objects.filter(pk=keys.installation().pk).exclude(encryption_fingerprint=first)
    others.update(encryption_fingerprint=first, rotated_at=time.time())
    return first


def _require_one_machine(variable: str) -> None:
    if elsewhere := Worker.objects.alive().exclude(name__startswith=f"{socket.gethostname()}:").first():
        raise Conflict(
            f"The worker {elsewhere} runs on another machine, which would not get a key that is made here. "
            f"Give every machine the new key in {variable}, and run this again with it."
        )

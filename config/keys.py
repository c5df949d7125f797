"""Files of secret keys, one key a line."""

import base64
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from config.files import replacing


class WrongKey(ImproperlyConfigured):
    """For the operator. It is no `TurnlightError`, which would be blamed on the request or the record at hand."""


def new_secret_key() -> str:
    return secrets.token_urlsafe(48)


def new_encryption_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode()


def read_keys(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except FileNotFoundError:
        return []
    except (PermissionError, IsADirectoryError) as error:
        raise WrongKey(f"{path} cannot be read: {error.strerror}.") from None


def write_keys(path: Path, keys: Sequence[str]) -> None:
    """Whole or not at all, readable by its owner alone, and on disk when this returns."""
    with replacing(path) as file:
        file.write("".join(f"{key}\n" for key in keys).encode())

"""Files of secret keys, one key a line."""

import base64
import os
import secrets
from collections.abc import Sequence
from pathlib import Path

from config.files import replacing


def new_secret_key() -> str:
    return secrets.token_urlsafe(48)


def new_encryption_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(32)).decode()


def read_keys(path: Path) -> list[str]:
    return path.read_text(errors="replace").split() if path.exists() else []


def write_keys(path: Path, keys: Sequence[str]) -> None:
    """Whole or not at all, readable by its owner alone, and on disk when this returns."""
    with replacing(path) as file:
        file.write("".join(f"{key}\n" for key in keys).encode())

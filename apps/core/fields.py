from typing import Any

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import models


class EncryptedTextField(models.TextField):
    """Text that is encrypted at rest. It cannot be searched, and no model form or admin page shows it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["editable"] = False
        super().__init__(*args, **options)

    def get_prep_value(self, value: Any) -> str | None:
        return _cipher().encrypt(value.encode()).decode() if value else value

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        try:
            return _cipher().decrypt(value).decode() if value else value
        except InvalidToken:
            raise ImproperlyConfigured(
                "A stored secret was encrypted with another key. Restore encryption.key in TURNLIGHT_HOME, "
                "or add the old key to TURNLIGHT_ENCRYPTION_KEYS."
            ) from None


def _cipher() -> MultiFernet:
    return MultiFernet([Fernet(key) for key in settings.TURNLIGHT_ENCRYPTION_KEYS])

from typing import Any

from django.db import models

from apps.core import keys


class EncryptedTextField(models.TextField):
    """Text that is encrypted at rest. It cannot be searched, and no model form or admin page shows it."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options["editable"] = False
        super().__init__(*args, **options)

    def get_prep_value(self, value: Any) -> str | None:
        return keys.encrypt(value) if value else value

    def from_db_value(self, value: str | None, *_: Any) -> str | None:
        return keys.decrypt(value) if value else value

from importlib import import_module
from types import ModuleType

from django.db import connection


def engine() -> ModuleType:
    """`sqlite` or `postgresql`, which have the same functions."""
    return import_module(f"apps.operations.backup.{connection.vendor}")

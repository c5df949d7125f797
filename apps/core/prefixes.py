"""Indexes on free text. PostgreSQL refuses a long value in an index, so they hold only its start."""

from collections.abc import Iterable

from django.db.models import Func, Q, TextField
from django.db.models.lookups import In

_LENGTH = 64


class Prefix(Func):
    # SQLite matches an index's expression only if its numbers are literals.
    template = f"substr(%(expressions)s, 1, {_LENGTH})"
    output_field = TextField()


def starts_like(field: str, values: Iterable[str]) -> Q:
    """Follows from `field__in=values`, and lets the database use an index on `Prefix(field)`."""
    return Q(In(Prefix(field), [value[:_LENGTH] for value in values]))

"""Indexes on free text. PostgreSQL refuses a long value in an index, so they hold only its start."""

from collections.abc import Collection

from django.db.models import Func, Q, TextField
from django.db.models.lookups import In

_LENGTH = 64


class Prefix(Func):
    # SQLite matches an index's expression only if its numbers are literals.
    template = f"substr(%(expressions)s, 1, {_LENGTH})"
    output_field = TextField()


def is_among(field: str, values: Collection[str]) -> Q:
    """The same as `field__in=values`, but able to use an index on `Prefix(field)`."""
    starts = Q(In(Prefix(field), [value[:_LENGTH] for value in values]))
    # Told the column's value, SQLite puts it into the expression, which then matches no index.
    return starts if all(len(value) < _LENGTH for value in values) else starts & Q(**{f"{field}__in": values})

"""The tables as a set of migrations left them, and their values in a form that both databases take."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from django.db import connection, models
from django.db.migrations.loader import MigrationLoader

Field = models.Field
Change = Callable[[Any], Any]

_WRITTEN_AS_TEXT = (
    models.DateField,
    models.TimeField,
    models.UUIDField,
    models.DecimalField,
    models.GenericIPAddressField,
)
_KEPT_AS_THEY_ARE = (
    models.IntegerField,
    models.FloatField,
    models.BooleanField,
    models.CharField,
    models.TextField,
    models.BinaryField,
    models.JSONField,  # As its text.
)


def models_by_table(loader: MigrationLoader, migrations: Collection[tuple[str, str]]) -> dict[str, type[models.Model]]:
    state = loader.project_state([one for one in migrations if one in loader.graph.nodes])
    found = state.apps.get_models(include_auto_created=True)
    return {model._meta.db_table: model for model in found if model._meta.managed and not model._meta.proxy}


def fields_of(model: type[models.Model]) -> dict[str, Field]:
    return {str(field.column): field for field in model._meta.local_concrete_fields if not field.generated}


def to_portable(fields: Sequence[Field], rows: Iterable[Sequence[Any]]) -> Iterable[Sequence[Any]]:
    return _changed(rows, {place: _as_text for place, field in enumerate(fields) if _is_written_as_text(field)})


def from_portable(fields: Sequence[Field], rows: Iterable[Sequence[Any]]) -> Iterable[Sequence[Any]]:
    def reader(field: Field) -> Change:
        return lambda text: field.get_db_prep_save(field.to_python(text), connection)

    return _changed(rows, {place: reader(field) for place, field in enumerate(fields) if _is_written_as_text(field)})


def _is_written_as_text(field: Field) -> bool:
    while isinstance(field, models.ForeignKey):
        field = field.target_field
    if not isinstance(field, _WRITTEN_AS_TEXT + _KEPT_AS_THEY_ARE):
        raise NotImplementedError(f"Backups cannot hold a {type(field).__name__}.")
    return isinstance(field, _WRITTEN_AS_TEXT)


def _as_text(value: Any) -> str:
    # SQLite keeps times in UTC, without saying so.
    return str(value.replace(tzinfo=UTC) if isinstance(value, datetime) and not value.tzinfo else value)


def _changed(rows: Iterable[Sequence[Any]], changes: dict[int, Change]) -> Iterable[Sequence[Any]]:
    def change_each() -> Iterator[Sequence[Any]]:
        for row in map(list, rows):
            for place, change in changes.items():
                row[place] = None if row[place] is None else change(row[place])
            yield row

    return change_each() if changes else rows

"""The admin of rows that services own: they can be read, and only actions that call a service change them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from django.contrib import admin, messages
from django.contrib.auth import get_permission_codename
from django.core.paginator import Paginator
from django.db import models
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator

from apps.core.errors import TurnlightError
from apps.core.fields import EncryptedTextField
from apps.core.times import DAY, LATEST_TIME, to_datetime

MOST_COUNTED = 10_000
CELL_LENGTH = 80

_HIDDEN = ("hash", "digest", "fingerprint", "token", "key", "snapshot", "thread")
_TIMES = ("_at", "until", "_start", "_end", "_ts", "position")


def capped_count(rows: QuerySet[Any]) -> int:
    return rows.order_by().values("pk")[:MOST_COUNTED].count()


def looked_up(rows: QuerySet[Any]) -> Q:
    """For a slow search: unless it finds very many rows, the count and the page need not run it again."""
    ids = list(rows.values_list("pk", flat=True)[:MOST_COUNTED])
    return Q(pk__in=ids if len(ids) < MOST_COUNTED else rows.values("pk"))


class CappedPaginator(Paginator):
    most = MOST_COUNTED

    @cached_property
    def count(self) -> int:
        assert isinstance(self.object_list, QuerySet)
        return capped_count(self.object_list)


class ServiceOwnedAdmin(admin.ModelAdmin):
    """`columns` takes the place of `list_display`. Secrets, packed bytes and hashes are neither loaded nor shown."""

    columns: Sequence[str] = ()
    prefetched: Sequence[str] = ()
    """Relations that the columns need, besides those that they name."""

    ordering = ("-pk",)
    paginator = CappedPaginator
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER
    list_per_page = 50
    # Joins and other orders would have the database sort the whole table for one page.
    list_select_related = ()
    sortable_by = ()

    def __init__(self, model: type[models.Model], site: admin.AdminSite) -> None:
        super().__init__(model, site)
        fields = {field.name: field for field in model._meta.concrete_fields}
        self._hidden = [name for name, field in fields.items() if _is_hidden(field)]
        self._related = [name for name in self.columns if name in fields and fields[name].is_relation]
        self.list_display = [self._display(fields[n], in_list=True) if n in fields else n for n in self.columns]
        self._shown = [self._display(fields[name], in_list=False) for name in fields if name not in self._hidden]

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return self._shown

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return self._shown

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        return super().get_queryset(request).defer(*self._hidden).prefetch_related(*self._related, *self.prefetched)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_operate_permission(self, request: HttpRequest) -> bool:
        """Actions ask for this, and the model's change permission grants it."""
        return request.user.has_perm(f"{self.opts.app_label}.{get_permission_codename('change', self.opts)}")

    def operate(self, request: HttpRequest, rows: QuerySet[Any], done: str, service: Callable[[Any], object]) -> None:
        """Call the service for each row, and tell of every refusal."""
        changed = 0
        for row in rows:
            try:
                service(row)
            except TurnlightError as refusal:
                self.message_user(request, f"{row}: {refusal.message}", messages.ERROR)
            else:
                self.log_change(request, row, done)
                changed += 1
        if changed:
            self.message_user(request, f"{done}: {changed}.", messages.SUCCESS)

    def _display(self, field: models.Field[Any, Any], *, in_list: bool) -> str:
        """The field's name, or that of a new method which writes it readably."""
        write: Callable[[Any], str | None]
        if field.name == "day":
            write = readable_day
        elif isinstance(field, models.DateTimeField):
            write = lambda moment: moment and readable_time(moment.timestamp())  # noqa: E731
        elif field.name.endswith(_TIMES) and isinstance(field, models.FloatField | models.BigIntegerField):
            write = readable_time
        elif in_list and (isinstance(field, models.TextField) or field.is_relation):
            write = lambda value: value and Truncator(str(value)).chars(CELL_LENGTH)  # noqa: E731
        else:
            return field.name
        name = f"{field.name}_{'cell' if in_list else 'text'}"
        method = admin.display(description=field.verbose_name)(lambda row: write(getattr(row, field.name)) or "-")
        setattr(self, name, method)
        return name


class LargeTableAdmin(ServiceOwnedAdmin):
    """Searches only for whole ids, which an index can answer."""

    search_fields = ("pk",)

    def matching(self, term: str) -> Q:
        return Q(pk=int(term)) if is_row_id(term) else Q(pk__in=[])

    def get_search_results(self, request: HttpRequest, rows: QuerySet[Any], term: str) -> tuple[QuerySet[Any], bool]:
        return rows.filter(self.matching(term.strip())) if term.strip() else rows, False


def is_row_id(term: str) -> bool:
    return term.isdecimal() and len(term) < 19


def readable_time(seconds: float | None) -> str | None:
    """Zero means never."""
    return f"{to_datetime(min(seconds, LATEST_TIME)):%Y-%m-%d %H:%M:%S} UTC" if seconds else None


def readable_day(day: int) -> str:
    return f"{to_datetime(day * DAY):%Y-%m-%d}"


def _is_hidden(field: models.Field[Any, Any]) -> bool:
    return isinstance(field, EncryptedTextField | models.BinaryField) or field.name.endswith(_HIDDEN)

from django.contrib import admin

from apps.conversations.admin import SessionRowAdmin
from apps.core.admin_base import LargeTableAdmin
from apps.search.models import Change, Entry, Indexer


@admin.register(Entry)
class EntryAdmin(SessionRowAdmin):
    columns = ("session", "revision", "dated_at", "shelf")
    list_filter = ("session__project", ("shelf", admin.EmptyFieldListFilter))


@admin.register(Change)
class ChangeAdmin(SessionRowAdmin):
    # By id, since the session or the project may be gone.
    columns = ("id", "session_id", "project_id")
    list_filter = ("project",)


@admin.register(Indexer)
class IndexerAdmin(LargeTableAdmin):
    columns = ("id", "lease_until")
    list_filter = ("id",)

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.admin_base import ServiceOwnedAdmin
from apps.imports.lifecycle import Action, operate
from apps.imports.mapping.replays import start_replay
from apps.imports.models import Cursor, Replay, Source
from apps.streams.admin import StreamRowAdmin


@admin.register(Source)
class SourceAdmin(StreamRowAdmin):
    columns = ("stream", "state", "backfill", "messages", "last_read_at", "read_code")
    search_fields = ("stream__connection__name", "read_code")
    list_filter = ("stream__project", "state", "backfill", "stream__connection__provider")
    actions = ("pause", "resume", "retry_held")

    @admin.action(description="Pause the selected sources", permissions=["operate"])
    def pause(self, request: HttpRequest, sources: QuerySet[Source]) -> None:
        self.operate(request, sources, "Paused", lambda one: operate(one, revision=one.revision, action=Action.PAUSE))

    @admin.action(description="Resume the selected sources", permissions=["operate"])
    def resume(self, request: HttpRequest, sources: QuerySet[Source]) -> None:
        self.operate(request, sources, "Resumed", lambda one: operate(one, revision=one.revision, action=Action.RESUME))

    @admin.action(description="Retry held records of the selected sources", permissions=["operate"])
    def retry_held(self, request: HttpRequest, sources: QuerySet[Source]) -> None:
        def retry(source: Source) -> None:
            start_replay(source, revision=source.revision, kind=Replay.Kind.RETRY)

        self.operate(request, sources, "Retries started", retry)


class SourceRowAdmin(ServiceOwnedAdmin):
    prefetched = ("source__stream__connection",)
    search_fields = ("source__stream__connection__name",)
    list_filter = ("source__stream__project", "kind")


@admin.register(Cursor)
class CursorAdmin(SourceRowAdmin):
    columns = ("kind", "source", "position", "due_at")


@admin.register(Replay)
class ReplayAdmin(SourceRowAdmin):
    columns = ("source", "kind", "done", "total", "finished_at")

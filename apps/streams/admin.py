from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q

from apps.core.admin_base import LargeTableAdmin, ServiceOwnedAdmin, looked_up
from apps.core.hashing import hash64
from apps.projects.admin import ProjectRowAdmin
from apps.streams.models import InboxRecord, Sample, Stream, Upload


class StreamRowAdmin(ServiceOwnedAdmin):
    """For a table with a few rows for each stream."""

    prefetched = ("stream__connection",)
    search_fields: ClassVar[tuple[str, ...]] = ("stream__connection__name",)
    list_filter: ClassVar[tuple[Any, ...]] = ("stream__project",)


@admin.register(Stream)
class StreamAdmin(ProjectRowAdmin):
    columns = ("id", "connection", "project", "external_project_name", "revision")
    search_fields = ("connection__name", "external_project_name", "external_project_id")
    list_filter = ("project", "connection__provider")


@admin.register(InboxRecord)
class InboxRecordAdmin(LargeTableAdmin):
    columns = ("external_id", "stream", "state", "reason", "created_at", "first_seen_at", "size")
    prefetched = ("stream__connection",)
    list_filter = ("stream__connection", "state")
    search_help_text = "A whole trace id or record id, or the row's own id."

    def matching(self, term: str) -> Q:
        records = InboxRecord.objects.filter(stream__in=list(Stream.objects.values_list("pk", flat=True)))
        of_trace = list(records.filter(trace_hash=hash64(term)).values_list("pk", flat=True))
        return super().matching(term) | (
            Q(pk__in=of_trace) if of_trace else looked_up(records.filter(external_id=term))
        )


@admin.register(Sample)
class SampleAdmin(StreamRowAdmin):
    columns = ("id", "stream", "status", "code", "expires_at")
    list_filter = ("stream__project", "status")


@admin.register(Upload)
class UploadAdmin(StreamRowAdmin):
    columns = ("name", "stream", "label", "records", "complete", "error", "created_at")
    search_fields = ("name", "stream__connection__name")
    list_filter = ("stream__project", "complete")

from django.contrib import admin

from apps.mappings.models import MappingRevision
from apps.streams.admin import StreamRowAdmin


@admin.register(MappingRevision)
class MappingRevisionAdmin(StreamRowAdmin):
    columns = ("id", "stream", "revision", "validated", "created_at")
    list_filter = ("stream__project", "validated")

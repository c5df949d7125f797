from django.contrib import admin

from apps.core.admin_base import ServiceOwnedAdmin
from apps.operations.models import Channel, Delivery, Incident, Watch
from apps.projects.admin import ProjectRowAdmin


@admin.register(Watch)
class WatchAdmin(ProjectRowAdmin):
    columns = ("project", "checked_at", "check_at", "digest_at", "silent")


@admin.register(Incident)
class IncidentAdmin(ProjectRowAdmin):
    columns = ("title", "project", "kind", "opened_at", "resolved_at")
    search_fields = ("project__name", "title")
    list_filter = ("project", "kind")


@admin.register(Channel)
class ChannelAdmin(ProjectRowAdmin):
    columns = ("id", "project", "type", "kinds")


@admin.register(Delivery)
class DeliveryAdmin(ServiceOwnedAdmin):
    columns = ("uuid", "channel", "attempts", "tried_at", "due_at", "error")
    search_fields = ("channel__project__name", "error")
    list_filter = ("channel__project", ("error", admin.EmptyFieldListFilter))

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from apps.core.admin_base import ServiceOwnedAdmin
from apps.core.models import Fault, Installation, Worker

admin.site.site_header = admin.site.site_title = "Turnlight admin"
admin.site.index_title = "Everything stored"


@admin.register(Worker)
class WorkerAdmin(ServiceOwnedAdmin):
    columns = ("name", "started_at", "seen_at")
    search_fields = ("name",)
    list_filter = ("name",)


@admin.register(Fault)
class FaultAdmin(ServiceOwnedAdmin):
    columns = ("error", "work", "count", "last_at")
    search_fields = ("error", "work")
    list_filter = ("work",)
    ordering = ("-last_at",)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """Nothing depends on a fault, so one that has been dealt with may be dismissed."""
        return admin.ModelAdmin.has_delete_permission(self, request, obj)


@admin.register(Installation)
class InstallationAdmin(ServiceOwnedAdmin):
    columns = ("id", "rotated_at")
    search_fields = ("id",)
    list_filter = (("rotated_at", admin.EmptyFieldListFilter),)

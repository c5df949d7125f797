from django.contrib import admin

from apps.core.admin_base import LargeTableAdmin, ServiceOwnedAdmin
from apps.insights.models import Grouper, Grouping, Theme


@admin.register(Theme)
class ThemeAdmin(ServiceOwnedAdmin):
    columns = ("name", "project", "description")
    list_filter = ("project",)
    search_fields = ("name", "description")


@admin.register(Grouping)
class GroupingAdmin(LargeTableAdmin):
    columns = ("verdict", "theme", "day", "project")
    list_filter = ("project",)


@admin.register(Grouper)
class GrouperAdmin(ServiceOwnedAdmin):
    columns = ("project", "retry_at", "attempts", "error_code")
    list_filter = ("error_code",)
    search_fields = ("project__name",)

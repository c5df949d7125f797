from django.contrib import admin

from apps.connections.models import Connection
from apps.projects.admin import ProjectRowAdmin


@admin.register(Connection)
class ConnectionAdmin(ProjectRowAdmin):
    columns = ("name", "provider", "project", "region", "base_url", "cooldown_until", "created_at")
    search_fields = ("name", "base_url", "project__name")
    list_filter = ("project", "provider")

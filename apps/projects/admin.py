from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.admin_base import ServiceOwnedAdmin
from apps.projects.models import ApiKey, AuditEntry, Member, Project
from apps.projects.services import revoke_key


class ProjectRowAdmin(ServiceOwnedAdmin):
    """For a table with a few rows for each project."""

    search_fields: ClassVar[tuple[str, ...]] = ("project__name",)
    list_filter: ClassVar[tuple[Any, ...]] = ("project",)


@admin.register(Project)
class ProjectAdmin(ServiceOwnedAdmin):
    columns = ("name", "slug", "created_at")
    search_fields = ("name", "slug")
    list_filter = ("created_at",)


@admin.register(Member)
class MemberAdmin(admin.ModelAdmin):
    list_display = ("user", "project")
    search_fields = ("user__username", "project__name")
    list_filter = ("project",)
    autocomplete_fields = ("user", "project")


@admin.register(ApiKey)
class ApiKeyAdmin(ProjectRowAdmin):
    columns = ("name", "prefix", "project", "created_at", "revoked_at")
    search_fields = ("name", "prefix", "project__name")
    list_filter = ("project", ("revoked_at", admin.EmptyFieldListFilter))
    actions = ("revoke",)

    @admin.action(description="Revoke the selected keys", permissions=["operate"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        self.operate(request, keys, "Revoked", revoke_key)


@admin.register(AuditEntry)
class AuditEntryAdmin(ProjectRowAdmin):
    columns = ("action", "subject", "actor", "via", "project", "created_at")
    search_fields = ("action", "subject", "actor")
    list_filter = ("project", "via")

from functools import partial
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.core.admin_base import ServiceOwnedAdmin
from apps.projects import audit
from apps.projects.models import ApiKey, AuditEntry, Identity, Invitation, Member, Project, ResetRequest, Role
from apps.projects.services import add_member, revoke_key
from apps.projects.team.invitations import withdraw
from apps.projects.team.members import change_role, remove_member


def is_administrator(request: HttpRequest) -> bool:
    """The admin shows every project's rows, so it is only for those who may open every project anyway."""
    return request.user.is_active and request.user.is_superuser


admin.site.has_permission = is_administrator  # type: ignore[method-assign]
admin.site.unregister([Group, User])


@admin.register(User)
class AccountAdmin(UserAdmin):
    """Accounts are deactivated and never deleted, which could leave a project without an owner."""

    fieldsets = (
        (None, {"fields": ("username", "password", "email", "is_active", "is_superuser", "last_login", "date_joined")}),
    )
    readonly_fields = ("last_login", "date_joined")
    list_display = ("username", "email", "is_active", "is_superuser", "last_login")
    list_filter = ("is_active", "is_superuser")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, user: Any, form: Any, change: bool) -> None:
        user.is_staff = user.is_superuser
        user.save()
        changed = {
            name: getattr(user, name) for name in ("username", "is_active", "is_superuser") if name in form.changed_data
        }
        if change and changed:
            affected = Project.objects.all() if "is_superuser" in changed else Project.objects.visible_to(user)
            for project in affected:
                audit.record(project.pk, "member.account_changed", form.initial["username"], **changed)


class ProjectRowAdmin(ServiceOwnedAdmin):
    """For a table with a few rows for each project."""

    search_fields: ClassVar[tuple[str, ...]] = ("project__name",)
    list_filter: ClassVar[tuple[Any, ...]] = ("project",)


@admin.register(Project)
class ProjectAdmin(ServiceOwnedAdmin):
    columns = ("name", "slug", "created_at")
    search_fields = ("name", "slug")
    list_filter = ("created_at",)


def _role_action(role: Role) -> Any:
    def action(model_admin: ServiceOwnedAdmin, request: HttpRequest, members: QuerySet[Member]) -> None:
        model_admin.operate(request, members, f"Made {role}", partial(change_role, role=role))

    action.__name__ = f"make_{role}"
    return admin.action(action, description=f"Make the selected members {role}s", permissions=["operate"])


@admin.register(Member)
class MemberAdmin(ProjectRowAdmin):
    columns = ("user", "project", "role")
    search_fields = ("user__username", "project__name")
    list_filter = ("project", "role")
    autocomplete_fields = ("user", "project")
    actions = (*map(_role_action, Role), "remove")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return True

    def get_fields(self, request: HttpRequest, obj: Any = None) -> list[Any]:
        return list(self.columns)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return []

    def save_model(self, request: HttpRequest, member: Any, form: Any, change: bool) -> None:
        member.pk = add_member(member.project, member.user, member.role).pk

    @admin.action(description="Remove the selected members", permissions=["operate"])
    def remove(self, request: HttpRequest, members: QuerySet[Member]) -> None:
        self.operate(request, members, "Removed", remove_member)


@admin.register(Invitation)
class InvitationAdmin(ProjectRowAdmin):
    columns = ("email", "project", "role", "sender", "expires_at")
    search_fields = ("email", "project__name")
    actions = ("withdraw_selected",)

    @admin.action(description="Withdraw the selected invitations", permissions=["operate"])
    def withdraw_selected(self, request: HttpRequest, invitations: QuerySet[Invitation]) -> None:
        self.operate(request, invitations, "Withdrawn", withdraw)


@admin.register(Identity)
class IdentityAdmin(ServiceOwnedAdmin):
    columns = ("user", "issuer", "subject")
    search_fields = ("user__username", "subject")
    list_filter = ("issuer",)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return True


@admin.register(ResetRequest)
class ResetRequestAdmin(ServiceOwnedAdmin):
    columns = ("email", "client", "created_at", "pending")
    search_fields = ("email",)
    list_filter = ("pending",)


@admin.register(ApiKey)
class ApiKeyAdmin(ProjectRowAdmin):
    columns = ("name", "prefix", "scope", "project", "created_at", "revoked_at")
    search_fields = ("name", "prefix", "project__name")
    list_filter = ("project", "scope", ("revoked_at", admin.EmptyFieldListFilter))
    actions = ("revoke",)

    @admin.action(description="Revoke the selected keys", permissions=["operate"])
    def revoke(self, request: HttpRequest, keys: QuerySet[ApiKey]) -> None:
        self.operate(request, keys, "Revoked", revoke_key)


@admin.register(AuditEntry)
class AuditEntryAdmin(ProjectRowAdmin):
    columns = ("action", "subject", "actor", "via", "project", "created_at")
    search_fields = ("action", "subject", "actor")
    list_filter = ("project", "via")

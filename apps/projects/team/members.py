from django.db import transaction

from apps.core.errors import Conflict, NotFound
from apps.projects import audit
from apps.projects.models import Member, Project, Role
from apps.projects.services import lock_project


@transaction.atomic
def change_role(member: Member, role: str) -> None:
    member = _lock(member)
    if role != member.role:
        _step_down(member)
        audit.record(member.project_id, "member.role_changed", member.user, role=role, was=member.role)
        member.role = role
        member.save(update_fields=["role"])


@transaction.atomic
def remove_member(member: Member) -> None:
    member = _lock(member)
    _step_down(member)
    audit.record(member.project_id, "member.removed", member.user, was=member.role)
    member.delete()


def last_owner(project: Project) -> int | None:
    """The id of the member who has to stay an owner, if any. A deactivated account cannot take over."""
    owners = project.members.filter(role=Role.OWNER)
    left = owners.filter(user__is_active=True) or owners
    return left[0].pk if len(left) == 1 else None


def _lock(member: Member) -> Member:
    """Two owners who remove each other at the same moment take turns."""
    lock_project(member.project_id)
    if current := Member.objects.filter(pk=member.pk).select_related("user", "project").first():
        return current
    raise NotFound("This person is no longer a member.")


def _step_down(member: Member) -> None:
    if member.pk == last_owner(member.project):
        raise Conflict(f"{member.user} is the last owner. Make someone else an owner first.", code="last_owner")
    member.project.invitations.filter(sender=member.user, sender__is_superuser=False).delete()

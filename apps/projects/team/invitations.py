"""An invitation is a link that lets one person in. Whoever holds the link may use it."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import IntegrityError, transaction
from django.urls import reverse
from django.utils import timezone

from apps.core.errors import Conflict, Expired
from apps.projects import audit
from apps.projects.mail import mail_link
from apps.projects.models import AuditEntry, Invitation, Project
from apps.projects.services import add_member, hash_token, lock_project

LIFETIME = timedelta(days=7)
MOST_PER_DAY = 200
"""For one sender. Without a limit, any owner could use the server to flood a mailbox."""

_GONE = "This invitation has been used, has expired or was withdrawn. Ask for a new one."


@transaction.atomic
def invite(project: Project, *, email: str, role: str, sender: User) -> str:
    """Returns the link's path, which cannot be had again. An earlier link for the same address stops working."""
    email, token, now = email.lower(), secrets.token_urlsafe(32), timezone.now()
    lock_project(project.pk)
    sent = AuditEntry.objects.filter(action="member.invited", actor=sender.username, created_at__gt=now - timedelta(1))
    if sent.count() >= MOST_PER_DAY:
        raise Conflict(f"You can invite {MOST_PER_DAY} people a day.", code="too_many_invitations")
    project.invitations.exclude(pk__in=project.invitations.open().exclude(email=email)).delete()
    project.invitations.create(
        email=email, role=role, sender=sender, token_hash=hash_token(token), expires_at=now + LIFETIME
    )
    audit.record(project.pk, "member.invited", email, by=sender.username, role=role)
    return reverse("invitation", args=[token])


def mail_invitation(project: Project, path: str, *, email: str, role: str, sender: User) -> bool:
    context = {"project": project, "role": role, "sender": sender, "days": LIFETIME.days}
    return mail_link(email, "An invitation to Turnlight", "projects/invitation.txt", path, context)


def find_invitation(token: str) -> Invitation:
    if invitation := Invitation.objects.open().filter(token_hash=hash_token(token)).select_related("project").first():
        return invitation
    raise Expired(_GONE)


@transaction.atomic
def withdraw(invitation: Invitation) -> None:
    if Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        audit.record(invitation.project_id, "member.invitation_withdrawn", invitation.email)


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    project = invitation.project
    lock_project(project.pk)
    if project.members.filter(user=user).exists():
        raise Conflict(f"You are already a member of {project}.", code="already_a_member")
    if not Invitation.objects.open().filter(pk=invitation.pk).delete()[0]:
        raise Expired(_GONE)
    add_member(project, user, invitation.role, by=user.username, invited_as=invitation.email)


@transaction.atomic
def accept_with_new_account(invitation: Invitation, *, username: str, email: str, password: str) -> User:
    taken = Conflict("That username is taken. If it is yours, sign in first.", code="username_taken")
    if User.objects.filter(username__iexact=username).exists():
        raise taken
    try:
        user = User.objects.create_user(username, email, password)
    except IntegrityError:
        raise taken from None
    accept(invitation, user)
    return user

from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible_to(self, user: User | AnonymousUser) -> ProjectQuerySet:
        if not user.is_authenticated:
            return self.none()
        return self.all() if user.is_superuser else self.filter(members__user=user)


class Project(models.Model):
    """One agent's sources, conversations and verdicts. Nothing is shared between projects."""

    name = models.CharField(max_length=120, unique=True)
    slug = models.SlugField(max_length=130, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ProjectQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


class Role(models.TextChoices):
    """Each may do all that the ones before it may."""

    VIEWER = "viewer"
    EDITOR = "editor"
    OWNER = "owner"

    def covers(self, needed: Role) -> bool:
        return Role.values.index(self) >= Role.values.index(needed)


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.VIEWER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_per_user")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


class InvitationQuerySet(models.QuerySet["Invitation"]):
    def open(self) -> InvitationQuerySet:
        """An invitation lapses with its sender's right to invite, so that nobody keeps a way back in."""
        owns = Member.objects.filter(project=OuterRef("project"), user=OuterRef("sender"), role=Role.OWNER)
        may_invite = Q(sender__is_superuser=True) | Exists(owns)
        return self.filter(may_invite, sender__is_active=True, expires_at__gt=timezone.now())


class Invitation(models.Model):
    """Only the hash of the link's token is stored. Accepting deletes the row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations", db_index=False)
    email = models.EmailField()
    role = models.CharField(max_length=10, choices=Role)
    sender = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField()

    objects = InvitationQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [models.UniqueConstraint(fields=["project", "email"], name="one_invitation_per_address")]

    def __str__(self) -> str:
        return self.email


class Identity(models.Model):
    """An account's name at an OpenID Connect provider."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identities")
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_per_identity")]
        verbose_name_plural = "identities"

    def __str__(self) -> str:
        return f"{self.user} at {self.issuer}"


class ResetRequest(models.Model):
    """Someone asked for a password reset link. The row counts towards the limits for an hour."""

    email = models.EmailField(db_index=True)
    client = models.GenericIPAddressField(null=True, db_index=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    pending = models.BooleanField(default=True)

    def __str__(self) -> str:
        return self.email


class ApiKey(models.Model):
    """Only the hash of the key is stored, with its first characters so that people can tell keys apart."""

    class Scope(models.TextChoices):
        LIMITED = "limited"
        FULL = "full"

    project = models.ForeignKey(Project, models.CASCADE, related_name="api_keys")
    name = models.CharField(max_length=120)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.FULL)
    prefix = models.CharField(max_length=12, editable=False)
    key_hash = models.CharField(max_length=64, unique=True, editable=False)
    created_by = models.CharField(max_length=200, blank=True, editable=False)
    created_at = models.DateTimeField(auto_now_add=True)
    revoked_at = models.DateTimeField(null=True, blank=True, editable=False)

    class Meta:
        ordering = ["-id"]
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"


class AuditEntry(models.Model):
    """One change. It holds names as text, so it outlives the people, keys and sources that it speaks of."""

    class Via(models.TextChoices):
        PORTAL = "portal"
        API = "api", "API"
        ADMIN = "admin"
        COMMAND = "command"

    project = models.ForeignKey(Project, models.CASCADE, related_name="audit_entries")
    created_at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=200)
    via = models.CharField(max_length=10, choices=Via)
    action = models.CharField(max_length=60)
    subject = models.CharField(max_length=300)
    details = models.JSONField(default=dict)

    class Meta:
        ordering = ["-id"]
        verbose_name_plural = "audit entries"

    def __str__(self) -> str:
        return self.action.replace(".", " ").replace("_", " ").capitalize()

    @property
    def summary(self) -> str:
        def written(value: object) -> str:
            if isinstance(value, bool):
                return "yes" if value else "no"
            if isinstance(value, list):
                return ", ".join(map(str, value)) or "none"
            return "none" if value in (None, "") else str(value)

        return " · ".join(f"{name.replace('_', ' ')}: {written(value)}" for name, value in sorted(self.details.items()))

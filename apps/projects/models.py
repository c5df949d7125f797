from django.conf import settings
from django.contrib.auth.models import AnonymousUser, User
from django.db import models


class ProjectQuerySet(models.QuerySet["Project"]):
    def visible_to(self, user: User | AnonymousUser) -> "ProjectQuerySet":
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

    def covers(self, needed: "Role") -> bool:
        return Role.values.index(self) >= Role.values.index(needed)


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.OWNER)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership_per_user")]

    def __str__(self) -> str:
        return f"{self.user} in {self.project}"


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

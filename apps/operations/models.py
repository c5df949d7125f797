import uuid
from urllib.parse import urlsplit

from django.db import models
from django.urls import reverse

from apps.core.errors import NotFound
from apps.core.fields import EncryptedTextField
from apps.core.models import Leased
from apps.projects.models import Project

DIGEST = "weekly_digest"
TEST = "test"


class Kind(models.TextChoices):
    DROP = "success_drop", "Drop in success"
    RULE = "harmful_rule", "Harmful rule"
    SOURCE = "stalled_source", "Stalled source"
    JUDGE = "failing_judge", "Failing judge"
    BUDGET = "spent_budget", "Spent budget"


NOTICE_KINDS = {**dict(Kind.choices), DIGEST: "Weekly digest"}
"""What a channel can ask for."""


class Watch(Leased):
    """When a project is next checked and next summed up. Only the holder of the lease does either."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="watch")
    check_at = models.FloatField()
    figures_at = models.FloatField(default=0, help_text="When the checks next include success and rules.")
    digest_at = models.FloatField()
    checked_at = models.FloatField(null=True, blank=True)
    memory = models.JSONField(default=dict, blank=True, help_text="What one check leaves for the next.")
    silent = models.BooleanField(default=False, help_text="Its traffic is made up, so it can have no channels.")

    class Meta:
        verbose_name_plural = "watches"

    def __str__(self) -> str:
        return f"Watch of project {self.project_id}"


class Incident(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="incidents")
    kind = models.CharField(max_length=20, choices=Kind)
    subject = models.BigIntegerField(default=0, help_text="The learning's id, the source's, or a drop's first day.")
    title = models.TextField()
    detail = models.TextField()
    facts = models.JSONField(default=dict, blank=True)
    opened_at = models.FloatField()
    cleared_at = models.FloatField(null=True, blank=True, help_text="The cause has not been seen since.")
    resolved_at = models.FloatField(null=True, blank=True)
    resolution = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "kind", "subject"], condition=models.Q(resolved_at=None), name="one_open_incident"
            )
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "clearing" if self.cleared_at else "open"

    @property
    def path(self) -> str:
        """Of the page on which to look into it."""
        slug = self.project.slug
        match self.kind:
            case Kind.DROP:
                return f"{reverse('dashboard', args=[slug])}?{self.facts['dates']}"
            case Kind.RULE:
                return reverse("learning", args=[slug, self.subject])
            case Kind.SOURCE:
                return (
                    reverse("sources", args=[slug]) if self.cleared_at else reverse("source", args=[slug, self.subject])
                )
        return reverse("judge-settings", args=[slug])


class Channel(models.Model):
    class Type(models.TextChoices):
        EMAIL = "email", "E-mail"
        WEBHOOK = "webhook", "Webhook"

    project = models.ForeignKey(Project, models.CASCADE, related_name="channels")
    type = models.CharField(max_length=10, choices=Type)
    address = EncryptedTextField()
    secret = EncryptedTextField(blank=True)
    kinds = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"{self.get_type_display()} {self.pk}"

    @property
    def label(self) -> str:
        """Whoever knows a webhook's path can post to it, so only enough is shown to tell two of them apart."""
        if self.type == self.Type.EMAIL:
            return self.address
        url = urlsplit(self.address)
        return f"{url.netloc}/…{self.address[-4:] if len(url.path + url.query) >= 32 else ''}"

    @property
    def last_delivery(self) -> Delivery | None:
        return self.deliveries.exclude(tried_at=None).order_by("-tried_at").first()


class Delivery(Leased):
    """One notice for one channel. It is stored in the transaction that gives rise to it, and sent afterwards."""

    channel = models.ForeignKey(Channel, models.CASCADE, related_name="deliveries")
    uuid = models.UUIDField(default=uuid.uuid4, editable=False, help_text="The same on every try.")
    notice = models.JSONField()
    attempts = models.PositiveSmallIntegerField(default=0)
    due_at = models.FloatField(null=True, blank=True)
    tried_at = models.FloatField(null=True, blank=True)
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["due_at"], condition=models.Q(due_at__isnull=False), name="delivery_by_due")]

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def state(self) -> str:
        return "retrying" if self.due_at is not None else "failed" if self.error else "sent"


def get_channel(project: Project, id: int) -> Channel:
    if channel := project.channels.filter(pk=id).first():
        return channel
    raise NotFound("This project has no such channel.")

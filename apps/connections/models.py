from django.db import models

from apps.core.errors import NotFound
from apps.core.fields import EncryptedTextField
from apps.projects.models import Project


class Kind(models.TextChoices):
    BRAINTRUST = "braintrust", "Braintrust"
    LANGFUSE = "langfuse", "Langfuse"
    LANGSMITH = "langsmith", "LangSmith"
    OTEL = "otel", "OpenTelemetry"
    FILE = "file", "Files"


PULLED = (Kind.BRAINTRUST, Kind.LANGFUSE, Kind.LANGSMITH)


class Connection(models.Model):
    """Where a source's records come from, and the credentials for it."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="connections")
    name = models.CharField(max_length=120)
    provider = models.CharField(max_length=20, choices=Kind)
    region = models.CharField(max_length=20, default="us")
    base_url = models.TextField(blank=True, help_text="Takes the place of the region's address.")
    api_key = EncryptedTextField(blank=True)
    public_key = EncryptedTextField(blank=True)
    workspace_id = models.TextField(blank=True)
    api_version = models.CharField(max_length=20, blank=True)
    revision = models.PositiveIntegerField(default=1)
    credential_version = models.PositiveIntegerField(default=1)
    cooldown_until = models.FloatField(default=0, help_text="The provider asked for no requests before this time.")
    paced_until = models.FloatField(default=0, help_text="Our share of the read budget is spent up to this time.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_pulled(self) -> bool:
        """Turnlight reads from the provider, rather than being sent records."""
        return self.provider in PULLED


def get_connection(project: Project, id: int) -> Connection:
    if connection := project.connections.filter(pk=id).first():
        return connection
    raise NotFound("This project has no such connection.")

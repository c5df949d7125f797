import time

from django.db import models

from apps.connections.models import Connection, Kind
from apps.core.errors import NotFound
from apps.core.models import Leased
from apps.projects.models import Project


class Stream(models.Model):
    """The traffic chosen from a connection: one of the provider's projects, narrowed by filters."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="streams")
    connection = models.OneToOneField(Connection, models.CASCADE, related_name="stream")
    external_project_id = models.TextField()
    external_project_name = models.TextField()
    workspace_id = models.TextField()
    revision = models.PositiveIntegerField(default=1)
    filters = models.JSONField(default=list, blank=True)
    filter_execution = models.CharField(max_length=20)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.connection.name

    @property
    def ingest_path(self) -> str | None:
        return f"/otlp/{self.pk}/v1/traces" if self.connection.provider == Kind.OTEL else None


class State(models.IntegerChoices):
    """Where a record stands. Context did not pass the filters: it is never counted, and only informs its trace."""

    NEW = 0, "Waiting to be mapped"
    NEW_CONTEXT = 1, "Context, just arrived"
    CONTEXT = 2, "Context"
    UNFETCHED = 3, "Waiting for the rest of its trace to be read"
    INCOMPLETE = 4, "Waiting for a missing part"
    SETTLING = 5, "Waiting for time to pass"
    OVER_BUDGET = 6, "Waiting for a higher history budget"
    HELD = 7, "Held"
    EXCLUDED = 8, "Excluded"
    REPLAYED = 9, "Replayed"
    IMPORTED = 10, "Imported"


CONTEXT_STATES = (State.NEW_CONTEXT, State.CONTEXT)
PENDING_STATES = (State.NEW, State.UNFETCHED, State.INCOMPLETE, State.SETTLING, State.OVER_BUDGET)


class InboxRecord(models.Model):
    """The newest copy of a record as the source gave it, and what became of it."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="records", db_index=False)
    trace_hash = models.BigIntegerField(editable=False)
    external_id = models.TextField()
    digest = models.BigIntegerField(editable=False)
    size = models.PositiveIntegerField(help_text="Bytes of JSON.")
    created_at = models.FloatField(null=True, blank=True)
    is_root = models.BooleanField(db_default=False)
    first_seen_at = models.FloatField()
    state = models.SmallIntegerField(choices=State)
    due_at = models.FloatField(null=True, blank=True, help_text="When it is next read or mapped again.")
    reason = models.CharField(max_length=60, blank=True, db_default="")
    other_reasons = models.TextField(blank=True, db_default="")
    mapping_revision = models.PositiveIntegerField(null=True, blank=True, help_text="The one that settled it.")
    messages = models.IntegerField(db_default=0, help_text="How many it added.")
    evidence = models.BinaryField()

    class Meta:
        verbose_name = "record"
        constraints = [
            models.UniqueConstraint(fields=["stream", "trace_hash", "external_id"], name="one_record_per_id")
        ]
        indexes = [
            models.Index(fields=["stream", "state", "id"], name="record_by_state"),
            models.Index(fields=["stream", "due_at"], condition=models.Q(due_at__isnull=False), name="record_by_due"),
            models.Index(
                fields=["stream", "state", "reason", "id"],
                condition=models.Q(state=State.HELD.value) | models.Q(state=State.EXCLUDED.value),
                name="record_by_reason",
            ),
        ]

    def __str__(self) -> str:
        return self.external_id

    @property
    def errors(self) -> list[str]:
        return f"{self.reason} {self.other_reasons}".split()


class Sample(Leased):
    """A few records with their traces, for proposing and previewing a mapping."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        COMPLETE = "complete"
        FAILED = "failed"
        EXPIRED = "expired"

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="samples")
    stream_revision = models.PositiveIntegerField()
    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    window_start = models.FloatField(null=True, blank=True)
    window_end = models.FloatField(null=True, blank=True)
    buckets = models.JSONField(default=list, blank=True)
    example_ids = models.JSONField(default=list, blank=True)
    truncated = models.BooleanField(default=False)
    code = models.CharField(max_length=60, blank=True)
    message = models.TextField(blank=True)
    retry_at = models.FloatField(default=0)
    expires_at = models.FloatField()
    evidence = models.BinaryField(default=b"")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return f"Sample {self.pk}"

    @property
    def current_status(self) -> str:
        return self.Status.EXPIRED if self.expires_at <= time.time() else self.status


UNFINISHED = (Sample.Status.QUEUED, Sample.Status.RUNNING)


class Upload(Leased):
    """A file that was read into a stream. Its lease is held while it is being read; the file itself is not kept."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="uploads")
    name = models.TextField()
    format = models.CharField(max_length=40)
    label = models.TextField()
    records = models.PositiveBigIntegerField(default=0)
    new_records = models.PositiveBigIntegerField(default=0, help_text="Those that were new or had changed.")
    notes = models.JSONField(default=list, blank=True)
    complete = models.BooleanField(default=False)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name


def get_stream(project: Project, id: int) -> Stream:
    if stream := project.streams.select_related("connection").filter(pk=id).first():
        return stream
    raise NotFound("This project has no such stream.")


def lock_stream(stream_id: int) -> Stream:
    if stream := Stream.objects.select_for_update(no_key=True).filter(pk=stream_id).first():
        return stream
    raise NotFound("This source has been deleted.")

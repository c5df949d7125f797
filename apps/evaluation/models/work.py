import uuid

from django.db import models

from apps.conversations.models import Session
from apps.core.models import Leased
from apps.projects.models import Project


class Attempted(Leased):
    """Work for a judge that is tried a few times, and keeps the reason of its last failure."""

    attempts = models.PositiveSmallIntegerField(default=0)
    retry_at = models.FloatField(default=0)
    error_code = models.CharField(max_length=40, blank=True)
    error_message = models.TextField(blank=True)

    class Meta:
        abstract = True


class LearningStatus(models.TextChoices):
    COMPLETE = "complete", "Judged"
    DEGRADED = "degraded", "Partly judged"
    FAILED = "failed", "The judge failed"
    PENDING = "pending", "Waiting"
    SUPERSEDED = "superseded", "The session changed meanwhile"
    NOT_APPLICABLE = "not_applicable", "No learning with a known text"
    SKIPPED = "skipped", "Not judged"


class Assessment(Attempted):
    """The judging of one session. Whoever holds its lease is the only one to call a judge about it."""

    session = models.OneToOneField(Session, models.CASCADE, primary_key=True, related_name="assessment")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    revision = models.PositiveIntegerField(default=0, help_text="That of the session which the rest speaks of.")
    learning_status = models.CharField(max_length=20, choices=LearningStatus, default=LearningStatus.SKIPPED)
    learning_note = models.TextField(blank=True, help_text="Why some learnings have no verdict.")
    follow_up = models.BooleanField(default=False, help_text="Its learnings or tags are still to be judged.")

    class Meta:
        indexes = [
            models.Index(fields=["project"], condition=models.Q(follow_up=True), name="assessment_to_follow_up"),
            models.Index(fields=["project"], condition=~models.Q(error_code=""), name="assessment_with_error"),
        ]

    def __str__(self) -> str:
        return f"Judging of session {self.session_id}"


class Pause(models.Model):
    """The project's judges make no calls unasked until this time."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    until = models.FloatField()
    budget = models.BigIntegerField(null=True, blank=True, help_text="The daily budget that ran out, if that is why.")

    def __str__(self) -> str:
        return f"Pause of project {self.project_id}"


class RegenerateJob(models.Model):
    """Judges a sample of a window's sessions again."""

    class Status(models.TextChoices):
        RUNNING = "running"
        COMPLETED = "completed"
        CANCELLED = "cancelled"
        ERROR = "error"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    project = models.ForeignKey(Project, models.CASCADE, related_name="regenerate_jobs")
    status = models.CharField(max_length=10, choices=Status, default=Status.RUNNING)
    from_ts = models.BigIntegerField()
    to_ts = models.BigIntegerField()
    total_candidates = models.PositiveIntegerField()
    sampled_count = models.PositiveIntegerField()
    concurrency_limit = models.PositiveIntegerField()
    started_at = models.FloatField()
    finished_at = models.FloatField(null=True, blank=True)

    class Meta:
        ordering = ["-started_at"]
        constraints = [
            models.UniqueConstraint(fields=["project"], condition=models.Q(status="running"), name="one_running_job")
        ]

    def __str__(self) -> str:
        return str(self.id)


class JobItem(models.Model):
    """One session of a job. It goes when the session does, which counts as completed."""

    class State(models.TextChoices):
        PENDING = "pending"
        COMPLETED = "completed"
        FAILED = "failed"

    job = models.ForeignKey(RegenerateJob, models.CASCADE, related_name="items", db_index=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="job_items")
    state = models.CharField(max_length=10, choices=State, db_default=State.PENDING)
    reason = models.CharField(max_length=200, blank=True, db_default="")

    class Meta:
        indexes = [models.Index(fields=["job", "state", "id"], name="item_by_state")]

    def __str__(self) -> str:
        return f"Session {self.session_id} of job {self.job_id}"

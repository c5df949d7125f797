from django.db import models

from apps.core.errors import NotFound
from apps.core.models import Leased
from apps.projects.models import Project


class Erasure(models.Model):
    """A request to erase, and later its receipt. It never holds the id, and drops the id's hash with the sessions."""

    class Subject(models.TextChoices):
        USER = "user"
        SESSION = "session"

    class Step(models.IntegerChoices):
        SESSIONS = 0, "Deleting its sessions"
        WAITING = 1, "Waiting for a purge"
        PURGING = 2, "Being purged"
        COMPLETE = 3, "Complete"

    project = models.ForeignKey(Project, models.CASCADE, related_name="erasures")
    subject = models.CharField(max_length=10, choices=Subject)
    user_hash = models.BigIntegerField(null=True, blank=True, editable=False)
    session_hash = models.BigIntegerField(null=True, blank=True, editable=False)
    step = models.SmallIntegerField(choices=Step, default=Step.SESSIONS)
    sessions = models.PositiveBigIntegerField(default=0)
    messages = models.PositiveBigIntegerField(default=0)
    created_at = models.FloatField()
    finished_at = models.FloatField(null=True, blank=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"Erasure {self.pk}"

    @property
    def status(self) -> str:
        return "complete" if self.step == self.Step.COMPLETE else "running"


class Purge(Leased):
    """A project's pass over everything that it stores. One pass serves retention and all erasures before it."""

    class Stage(models.TextChoices):
        SESSIONS = "sessions", "Deleting sessions"
        RECORDS = "records", "Searching the stored records"
        LEFTOVERS = "leftovers", "Clearing samples and figures"
        INDEX = "index", "Preparing the search index"
        MERGE = "merge", "Rewriting the search index"
        FILE = "file", "Rewriting the database's file"
        LOG = "log", "Emptying the database's log"

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="purge")
    due_at = models.FloatField(null=True, blank=True)
    rests_until = models.FloatField(default=0, help_text="Whatever is due waits for this.")
    stage = models.CharField(max_length=10, choices=Stage, default=Stage.SESSIONS)
    cutoff = models.FloatField(null=True, blank=True, help_text="That of retention when the pass began.")
    stream_id = models.BigIntegerField(default=0, help_text="The stream that is being searched.")
    after_trace = models.BigIntegerField(null=True, blank=True, editable=False)
    has_removed = models.BooleanField(default=False)
    finished_at = models.FloatField(null=True, blank=True, help_text="When the last pass ended.")

    def __str__(self) -> str:
        return f"Purge of project {self.project_id}"


def get_erasure(project: Project, id: int) -> Erasure:
    if erasure := project.erasures.filter(pk=id).first():
        return erasure
    raise NotFound("This project has no such erasure.")

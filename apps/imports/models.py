from django.db import models

from apps.core.errors import NotFound
from apps.core.models import Leased
from apps.mappings.models import MappingRevision
from apps.projects.models import Project
from apps.streams.models import Stream

DEFAULT_MESSAGE_LIMIT = 5_000


class SourceState(models.TextChoices):
    DRAFT = "draft"
    ACTIVE = "active"
    PAUSED = "paused"
    DISABLED = "disabled"


class Backfill(models.TextChoices):
    NONE = "none"
    RUNNING = "running"
    COMPLETE = "complete"
    LIMIT_REACHED = "limit_reached"
    NEEDS_HIGHER_LIMIT = "needs_higher_limit"
    CANCELLED = "cancelled"


AT_LIMIT = (Backfill.LIMIT_REACHED, Backfill.NEEDS_HIGHER_LIMIT)


class Source(Leased):
    """A stream's lifecycle, under the stream's own id. Whoever holds the lease does all of the stream's importing."""

    stream = models.OneToOneField(Stream, models.CASCADE, primary_key=True, related_name="source")
    state = models.CharField(max_length=10, choices=SourceState, default=SourceState.DRAFT)
    revision = models.PositiveIntegerField(default=1)
    mapping_revision = models.PositiveIntegerField(null=True, blank=True)
    operation_key = models.CharField(max_length=100, blank=True)
    activated_at = models.FloatField(null=True, blank=True, help_text="Records that began earlier are history.")
    live_start = models.FloatField(null=True, blank=True, help_text="Live collection takes records from this time on.")
    messages = models.BigIntegerField(default=0)
    overwrites = models.BooleanField(default=False, help_text="Its turns replace copies that other sources brought.")
    holds_sessions = models.BooleanField(default=False, help_text="Some sessions wait for it before being judged.")

    history = models.BooleanField(default=True)
    history_start = models.FloatField(null=True, blank=True)
    history_end = models.FloatField(null=True, blank=True)
    backfill = models.CharField(max_length=20, choices=Backfill, default=Backfill.NONE)
    message_limit = models.BigIntegerField(null=True, blank=True)
    history_messages = models.BigIntegerField(default=0)
    required_total = models.BigIntegerField(null=True, blank=True)
    cut_at = models.FloatField(null=True, blank=True, help_text="The time of the first record that did not fit.")

    next_read_at = models.FloatField(default=0)
    read_failures = models.PositiveIntegerField(default=0)
    read_code = models.CharField(max_length=60, blank=True)
    read_message = models.TextField(blank=True)
    last_read_at = models.FloatField(null=True, blank=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return str(self.stream)

    @property
    def project_id(self) -> int:
        return self.stream.project_id

    def mapping(self, revision: int | None = None) -> MappingRevision:
        """That revision, or the active one."""
        return self.stream.mappings.get(revision=revision or self.mapping_revision or 0)

    def is_history(self, created_at: float | None) -> bool:
        """Only what is read from a provider has a history, and so a budget."""
        return self.history_end is not None and created_at is not None and created_at < self.history_end

    def collects(self, created_at: float | None) -> bool:
        if created_at is None or self.live_start is None or created_at >= self.live_start:
            return True
        return self.is_history(created_at) and created_at >= (self.history_start or 0)


class Cursor(models.Model):
    """Where one kind of provider read has got to. `reading.plans` says what each kind reads."""

    class Kind(models.TextChoices):
        BACKFILL = "backfill"
        LIVE = "live"
        SCORES = "scores"
        SWEEP_SOON = "sweep_soon"
        SWEEP_LATER = "sweep_later"
        SWEEP_DAY = "sweep_day"
        SWEEP_WEEK = "sweep_week"
        LOOKUP = "lookup"

    source = models.ForeignKey(Source, models.CASCADE, related_name="cursors", db_index=False)
    kind = models.CharField(max_length=12, choices=Kind)
    position = models.FloatField(
        help_text="Everything up to here is stored; for the backfill, everything back to here."
    )
    due_at = models.FloatField(null=True, blank=True)
    width = models.FloatField(help_text="Seconds that the next window may span.")
    narrowed = models.BooleanField(default=False, help_text="A window has timed out, so they widen slowly.")
    halvings = models.PositiveSmallIntegerField(default=0, help_text="How many times the page size is halved.")
    failures = models.PositiveIntegerField(default=0, help_text="Since its last page.")
    window_start = models.FloatField(null=True, blank=True)
    window_end = models.FloatField(null=True, blank=True)
    catches_up = models.BooleanField(default=False, help_text="The open window ends at the present.")
    window_rows = models.PositiveBigIntegerField(default=0)
    token = models.TextField(blank=True)
    trace_ids = models.JSONField(default=list, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "kind"], name="one_cursor_per_kind")]

    def __str__(self) -> str:
        return self.kind


class Replay(models.Model):
    """A background pass over stored records with the active mapping. A source keeps only its latest."""

    class Kind(models.TextChoices):
        RETRY = "retry", "Retry held records"
        REIMPORT = "reimport", "Import everything again"

    source = models.OneToOneField(Source, models.CASCADE, related_name="replay")
    kind = models.CharField(max_length=10, choices=Kind)
    reason = models.CharField(max_length=60, blank=True, help_text="Retry only those held for this reason.")
    append_late = models.BooleanField(default=False)
    total = models.PositiveBigIntegerField()
    done = models.PositiveBigIntegerField(default=0)
    after_id = models.BigIntegerField(default=0)
    last_id = models.BigIntegerField()
    finished_at = models.FloatField(null=True, blank=True)

    def __str__(self) -> str:
        return self.get_kind_display()


def get_source(project: Project, id: int) -> Source:
    if source := Source.objects.select_related("stream__connection").filter(stream__project=project, pk=id).first():
        return source
    raise NotFound("This project has no such stream.")

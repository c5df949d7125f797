"""Times here are Unix seconds. Text ids are found through their `hash64`, which keeps the indexes small."""

from django.db import models
from django.db.models import Q

from apps.core.fields import EncryptedTextField
from apps.core.hashing import hash64
from apps.core.prefixes import Prefix
from apps.projects.models import Project


class Hold(models.TextChoices):
    """Why a session may lack turns that its source still has."""

    NONE = "", "None"
    AWAITED = "awaited", "More of it may still be imported"
    INCOMPLETE = "incomplete", "Cut short by the history budget"


class Judging(models.TextChoices):
    """What became of a session's present messages. Any change to them makes it pending again."""

    PENDING = "", "Pending"
    DONE = "done", "Done"
    FAILED = "failed", "Failed"
    SKIPPED = "skipped", "Not sampled"


class SessionQuerySet(models.QuerySet["Session"]):
    def identified_by(self, *, session_id: str, user_id: str | None = None) -> SessionQuerySet:
        found = self.filter(session_hash=hash64(session_id))
        return found if user_id is None else found.filter(user_hash=hash64(user_id))


class Session(models.Model):
    """One conversation. Only `admission` writes it, apart from the date and the marks that evaluation leaves."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="sessions", db_index=False)
    user_id = models.TextField()
    session_id = models.TextField()
    user_hash = models.BigIntegerField(editable=False)
    session_hash = models.BigIntegerField(editable=False)
    revision = models.PositiveIntegerField(help_text="Rises whenever the messages change.")
    started_at = models.FloatField()
    dated_at = models.FloatField(help_text="Places it in figures and lists: its start, unless the date is pinned.")
    date_pinned = models.BooleanField(db_default=False, help_text="A reported outcome gave the date.")
    last_message_at = models.FloatField()
    active_at = models.FloatField(help_text="The quiet period before judging counts from here.")
    message_count = models.PositiveIntegerField()
    user_turns = models.PositiveIntegerField()
    source = models.TextField(blank=True, help_text="That of the first turn.")
    agent_version = models.TextField(blank=True, help_text="That of the last turn.")
    hold = models.CharField(max_length=10, choices=Hold, blank=True, db_default="")
    hold_channel = models.BigIntegerField(null=True, blank=True, editable=False)
    holdout = models.BooleanField(db_default=False)
    evaluation_only = models.BooleanField(db_default=False)
    draw = models.FloatField(editable=False, help_text="A stable number from 0 to 1, for sampling and judging order.")
    judging = models.CharField(max_length=10, choices=Judging, blank=True, db_default="")
    has_outcome = models.BooleanField(db_default=False, editable=False)
    reported = models.BooleanField(db_default=False, editable=False, help_text="Its outcome did not come from a judge.")

    objects = SessionQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "session_hash", "user_hash"], name="one_session_per_identity")
        ]
        indexes = [
            models.Index(fields=["project", "dated_at"], name="session_by_date"),
            models.Index(fields=["project", "dated_at"], condition=Q(has_outcome=True), name="session_with_outcome"),
            models.Index(fields=["project", "dated_at"], condition=Q(has_outcome=False), name="session_no_outcome"),
            models.Index(fields=["project", "dated_at"], condition=Q(judging="failed"), name="session_failed"),
            models.Index(fields=["project", "dated_at"], condition=Q(judging="skipped"), name="session_skipped"),
            models.Index(fields=["project", "dated_at"], condition=Q(holdout=True), name="session_held_out"),
            # With the project first, SQLite would take these for queries that a partial index serves.
            models.Index(Prefix("source"), "project", "dated_at", name="session_by_source"),
            models.Index(Prefix("agent_version"), "project", "dated_at", name="session_by_version"),
            models.Index(fields=["project", "draw"], condition=Q(judging="", hold=""), name="session_to_judge"),
            models.Index(fields=["project", "active_at"], condition=Q(judging="", hold=""), name="session_by_activity"),
            models.Index(fields=["hold_channel"], condition=Q(hold_channel__isnull=False), name="session_by_hold"),
        ]

    def __str__(self) -> str:
        return self.session_id


class Turn(models.Model):
    """One admitted record or publish request. Its origin is unique in the project, which keeps repeats out."""

    # The session's constraint implies this one, which PostgreSQL would check for every row.
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False, db_constraint=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="turns")
    origin = models.TextField()
    origin_hash = models.BigIntegerField(editable=False)
    channel = models.BigIntegerField(null=True, blank=True, help_text="The id of the stream that brought it, if any.")
    trace_id = models.TextField(blank=True)
    created_at = models.FloatField()
    size = models.PositiveIntegerField(help_text="Messages it contained, those of earlier turns included.")
    agent_version = models.TextField(blank=True)
    source = models.TextField(blank=True)
    holdout = models.BooleanField(db_default=False)
    evaluation_only = models.BooleanField(db_default=False)
    digest = models.BigIntegerField(editable=False)

    class Meta:
        indexes = [models.Index(fields=["project", "origin_hash"], name="turn_by_origin")]

    def __str__(self) -> str:
        return self.origin


class Message(models.Model):
    # The turn's constraint implies this one.
    session = models.ForeignKey(Session, models.CASCADE, related_name="messages", db_index=False, db_constraint=False)
    turn = models.ForeignKey(Turn, models.CASCADE, related_name="messages")
    key = models.BigIntegerField(editable=False)
    role = models.TextField()
    created_at = models.FloatField()
    sort_at = models.FloatField(editable=False)
    thread = models.BigIntegerField(editable=False)
    ordinal = models.BigIntegerField(editable=False)
    shadow_is_new = models.BooleanField(
        db_default=False, editable=False, help_text="No comparison is queued for it yet."
    )
    learnings = models.JSONField(null=True, blank=True, help_text="Pairs of a learning's id and whether it was cited.")
    content = models.TextField(blank=True)
    shadow = models.TextField(blank=True, help_text="The reply made without learnings.")
    tool_calls = models.JSONField(null=True, blank=True)

    IN_ORDER = ("sort_at", "thread", "ordinal")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "key"], name="one_message_per_key")]
        indexes = [models.Index(fields=["id"], condition=Q(shadow_is_new=True), name="message_with_new_shadow")]

    def __str__(self) -> str:
        return f"{self.role}: {self.content[:60]}"


class Learning(models.Model):
    """A rule or profile that the agent was given. Traces name it; its title and text may be unknown."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="learnings", db_index=False)
    kind = models.CharField(max_length=20)
    learning_id = models.TextField()
    id_hash = models.BigIntegerField(editable=False)
    title = models.TextField(blank=True)
    text = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "kind", "id_hash"], name="one_learning_per_id")]

    def __str__(self) -> str:
        return self.title or self.learning_id


class SessionLearning(models.Model):
    """Says that some message of the session retrieved, or cited, the learning."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="learnings", db_index=False)
    learning = models.ForeignKey(Learning, models.CASCADE, related_name="uses")
    cited = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["session", "learning", "cited"], name="one_use_per_session")]

    def __str__(self) -> str:
        return f"Learning {self.learning_id} in session {self.session_id}"


class Score(models.Model):
    """A score or feedback value that the provider holds for a turn."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="scores")
    name = models.TextField()
    value = models.FloatField()

    class Meta:
        indexes = [models.Index(Prefix("name"), name="score_by_name")]

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"


class DirtyDay(models.Model):
    """A UTC day whose sessions with an outcome, or those without, changed after they were last counted."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    has_outcome = models.BooleanField(default=True)
    version = models.BigIntegerField(help_text="Rises with every change, so that a count which raced one is dropped.")
    marked_at = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day", "has_outcome"], name="one_mark_per_part")]

    def __str__(self) -> str:
        return f"Day {self.day}"


class RemovalEpoch(models.Model):
    """Counts the times that turns were removed from a project."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    epoch = models.BigIntegerField(default=1)

    def __str__(self) -> str:
        return f"Epoch {self.epoch}"


class Gate(models.Model):
    """What a project no longer takes in. A project that keeps everything and has erased nobody has none."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="gate")
    retention_days = models.PositiveIntegerField(null=True, blank=True)
    key = EncryptedTextField(blank=True, help_text="Keys the tombstones. The first erasure makes it.")

    def __str__(self) -> str:
        return f"Gate of project {self.project_id}"


class Tombstone(models.Model):
    """A keyed hash of something that was erased. `barring` makes and reads them."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    digest = models.BigIntegerField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_tombstone_per_digest")]

    def __str__(self) -> str:
        return f"Tombstone {self.pk}"

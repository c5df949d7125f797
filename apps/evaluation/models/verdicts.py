from compression import zstd
from typing import Any

from django.db import models
from django.db.models.lookups import IsNull

from apps.conversations.models import Learning, Message, Session
from apps.core.prefixes import Prefix
from apps.evaluation.models.settings import JudgeVersion
from apps.projects.models import Project

UNSPECIFIED_FAILURE = "unspecified"
JUDGED_KINDS = ("profile", "user_playbook", "agent_playbook")
"""The kinds of learning that get verdicts."""


class Origin(models.TextChoices):
    JUDGE = "judge", "Judged by a model"
    REPORTED = "reported", "Reported"
    SCRIPTED = "scripted", "Scripted for the demo"


class FailureType(models.TextChoices):
    """What the judge chooses from. A reported outcome may have any type."""

    SYSTEM_ERROR = "system_error", "System error"
    MISSING_TOOL = "missing_tool", "Missing tool"
    WRONG_TOOL = "wrong_tool", "Wrong tool"
    INSUFFICIENT_INFO = "insufficient_info_from_tool", "Too little from a tool"
    WRONG_ANSWER = "wrong_answer", "Wrong answer"


class Impact(models.TextChoices):
    POSITIVE = "positive"
    NEGATIVE = "negative"
    NEUTRAL = "neutral"


class Diagnosis(models.TextChoices):
    CONTENT_DEFECT = "content_defect", "The rule itself is at fault"
    APPLICATION_FAILURE = "application_failure", "The agent misapplied it"
    EXTERNAL_FAILURE = "external_failure", "Something else went wrong"
    NO_ISSUE = "no_issue", "No issue"
    UNKNOWN = "unknown", "Unknown"


class JudgeCall(models.Model):
    """What a judge was shown, and what the answer cost."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="judge_calls")
    judge = models.CharField(max_length=20, help_text="The name of the prompt.")
    prompt_version = models.CharField(max_length=20)
    model = models.TextField()
    input_tokens = models.PositiveIntegerField()
    output_tokens = models.PositiveIntegerField()
    tokens_estimated = models.BooleanField(default=False, help_text="The server did not say what it used.")
    cuts = models.JSONField(default=list, blank=True, help_text="A sentence for each way the transcript was shortened.")
    created_at = models.FloatField()
    packed_prompt = models.BinaryField()

    def __str__(self) -> str:
        return f"{self.judge} {self.prompt_version} on {self.model}"

    @property
    def prompt(self) -> str:
        return zstd.decompress(self.packed_prompt).decode()


def call_field() -> models.ForeignKey[Any, JudgeCall | None]:
    # Unindexed and not cascaded: a call goes only with its session, or after what pointed to it.
    return models.ForeignKey(
        JudgeCall, models.DO_NOTHING, null=True, blank=True, related_name="+", db_index=False, db_constraint=False
    )


class Verdict(models.Model):
    """How a session ended. Earlier verdicts stay; the one that counts is `session.outcome`."""

    session = models.ForeignKey(Session, models.CASCADE, related_name="verdicts")
    outcome_of = models.OneToOneField(Session, models.CASCADE, null=True, blank=True, related_name="outcome")
    origin = models.CharField(max_length=10, choices=Origin)
    judge = models.ForeignKey(JudgeVersion, models.CASCADE, null=True, blank=True, related_name="verdicts")
    is_success = models.BooleanField()
    is_escalated = models.BooleanField(default=False)
    corrections = models.PositiveIntegerField(default=0)
    turns_to_resolution = models.PositiveIntegerField(null=True, blank=True)
    failure_kind = models.TextField(blank=True, help_text="The failure type as the figures group it.")
    revision = models.PositiveIntegerField(help_text="That of the session when the verdict was made.")
    created_at = models.FloatField()
    agent_version = models.TextField(blank=True)
    evaluation_name = models.TextField(default="agent_success")
    failure_type = models.TextField(null=True, blank=True)  # noqa: DJ001
    failure_reason = models.TextField(null=True, blank=True)  # noqa: DJ001
    summary = models.TextField(blank=True, help_text="The judge's account of the session, whatever its outcome.")
    correction_messages = models.JSONField(default=list, blank=True, help_text="Ids of the correcting messages.")
    regular_vs_shadow = models.CharField(max_length=30, blank=True, help_text="Only if it was reported.")
    tags = models.JSONField(null=True, blank=True)
    visibility_snapshot = models.TextField(blank=True, editable=False)
    gc_epoch = models.BigIntegerField(null=True, blank=True, editable=False)
    call = call_field()
    tags_call = call_field()

    class Meta:
        indexes = [
            models.Index(Prefix("failure_kind"), condition=models.Q(is_success=False), name="verdict_by_failure"),
            models.Index(fields=["corrections"], condition=models.Q(corrections__gt=0), name="verdict_by_corrections"),
            models.Index(fields=["id"], condition=models.Q(is_escalated=True), name="verdict_escalated"),
            # Without the zero, a planner could take the index of `outcome_of`, which has all such verdicts under NULL.
            models.Index(
                fields=["session"],
                condition=models.Q(IsNull(models.F("outcome_of") + 0, True)),
                name="verdict_replaced",
            ),
        ]

    def __str__(self) -> str:
        return "Success" if self.is_success else f"Failure ({self.failure_kind})"

    @property
    def is_stale(self) -> bool:
        return self.origin == Origin.JUDGE and self.revision != self.session.revision


def failure_kind(is_success: bool, failure_type: str | None) -> str:
    return "" if is_success else (failure_type or "").strip().lower() or UNSPECIFIED_FAILURE


class LearningVerdict(models.Model):
    """What one learning did for one response. A session keeps only its latest set."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="learning_verdicts")
    message = models.ForeignKey(Message, models.CASCADE, related_name="learning_verdicts", db_index=False)
    learning = models.ForeignKey(Learning, models.CASCADE, related_name="verdicts")
    origin = models.CharField(max_length=10, choices=Origin)
    judge = models.ForeignKey(JudgeVersion, models.CASCADE, null=True, blank=True, related_name="+")
    agent_version = models.TextField(blank=True)
    revision = models.PositiveIntegerField(default=0, help_text="That of the session when it was judged.")
    judged_at = models.FloatField(default=0)
    session_at = models.FloatField()
    message_at = models.FloatField()
    is_relevant = models.BooleanField(null=True, help_text="Unknown if the relevance judge failed.")
    impact = models.CharField(max_length=10, choices=Impact, blank=True, help_text="Blank if its judge failed.")
    diagnosis = models.CharField(max_length=20, choices=Diagnosis, blank=True)
    evidence_complete = models.BooleanField(default=False)
    evidence_messages = models.JSONField(default=list, blank=True)
    text_digest = models.CharField(max_length=64, blank=True, editable=False)
    relevance_reason = models.TextField(blank=True)
    impact_reason = models.TextField(blank=True)
    diagnosis_reason = models.TextField(blank=True)
    relevance_call = call_field()
    impact_call = call_field()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "learning"], name="one_verdict_per_use")]
        indexes = [
            models.Index(fields=["project", "session_at"], name="learning_verdict_by_session"),
            models.Index(fields=["project", "message_at"], name="learning_verdict_by_message"),
        ]

    def __str__(self) -> str:
        return f"Learning {self.learning_id} in message {self.message_id}"

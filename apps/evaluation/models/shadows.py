from django.db import models

from apps.conversations.models import Message, Session
from apps.core.times import day_of
from apps.evaluation.models.verdicts import Origin, call_field
from apps.evaluation.models.work import Attempted
from apps.projects.models import Project


class Lean(models.IntegerChoices):
    REGULAR_IS_BETTER = 2, "The served reply is clearly better"
    REGULAR_IS_SLIGHTLY_BETTER = 1, "The served reply is slightly better"
    TIED = 0, "Tie"
    SHADOW_IS_SLIGHTLY_BETTER = -1, "The shadow reply is slightly better"
    SHADOW_IS_BETTER = -2, "The shadow reply is clearly better"


class ShadowComparison(Attempted):
    """A served reply against its shadow, under one prompt version. It has a `lean` once it has been judged."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    session = models.ForeignKey(Session, models.CASCADE, related_name="shadow_comparisons")
    message = models.ForeignKey(Message, models.CASCADE, related_name="shadow_comparisons", db_index=False)
    prompt_version = models.CharField(max_length=20)
    origin = models.CharField(max_length=10, choices=Origin, default=Origin.JUDGE)
    message_at = models.FloatField()
    day = models.IntegerField(editable=False)
    pending = models.BooleanField(default=True)
    lean = models.SmallIntegerField(choices=Lean, null=True, blank=True)
    regular_first = models.BooleanField(default=True, help_text="The order in which the judge saw the two.")
    reason = models.TextField(blank=True)
    call = call_field()
    swapped_call = call_field()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["message", "prompt_version"], name="one_comparison_per_prompt")]
        indexes = [
            models.Index(
                fields=["project", "prompt_version", "day", "lean", "message_at", "session"], name="comparison_by_day"
            ),
            models.Index(fields=["project", "id"], condition=models.Q(pending=True), name="comparison_to_judge"),
        ]

    def __str__(self) -> str:
        return f"Shadow of message {self.message_id}"

    @classmethod
    def of(cls, message: Message, *, project_id: int, **fields: object) -> ShadowComparison:
        """Not yet saved."""
        return cls(
            project_id=project_id,
            session_id=message.session_id,
            message_id=message.pk,
            message_at=message.created_at,
            day=day_of(message.created_at),
            **fields,
        )

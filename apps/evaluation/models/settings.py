from django.db import models
from django.db.models import Q

from apps.conversations.models import Session
from apps.projects.models import Project

DEFAULT_SUCCESS_DEFINITION = (
    "By the end of the conversation the user has what they came for, or a correct explanation of why they cannot."
)


class EvaluationSettings(models.Model):
    """Read with `configuration.settings_of` and change with `configuration.update_settings`."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    revision = models.PositiveIntegerField(default=0, editable=False)
    enabled = models.BooleanField(default=True, help_text="Whether sessions and learnings are judged unasked.")
    agent_description = models.TextField(blank=True)
    success_definition = models.TextField(default=DEFAULT_SUCCESS_DEFINITION)
    tools = models.JSONField(default=list, blank=True, help_text="Objects with tool_name and tool_description.")
    tagging_definition = models.TextField(blank=True, help_text="Verdicts are tagged only if this is set.")
    sampling_rate = models.FloatField(default=1.0)
    evaluation_only_sampling_rate = models.FloatField(null=True, blank=True)
    learning_sampling_rate = models.FloatField(null=True, blank=True)
    sources_enabled = models.JSONField(default=list, blank=True, help_text="The sources to judge; none means all.")
    holdout_sources = models.JSONField(default=list, blank=True, help_text="Sources served without learnings.")
    sample_per_stratum = models.PositiveIntegerField(default=200)
    concurrency_limit = models.PositiveIntegerField(default=10)
    shadow_prompt_version = models.CharField(max_length=20, default="v1.0.0")
    shadow_both_orders = models.BooleanField(default=False, help_text="Ask twice, and call disagreement a tie.")

    SAMPLING = (
        "enabled",
        "sampling_rate",
        "evaluation_only_sampling_rate",
        "learning_sampling_rate",
        "sources_enabled",
    )

    class Meta:
        verbose_name_plural = "evaluation settings"

    def __str__(self) -> str:
        return f"Evaluation settings of project {self.project_id}"

    def rate(self, *, evaluation_only: bool, learnings: bool = False) -> float:
        """The share of such sessions that get a verdict or, with `learnings`, verdicts on their learnings."""
        if not self.enabled:
            return 0.0
        if learnings and self.learning_sampling_rate is not None:
            return self.learning_sampling_rate
        if evaluation_only and self.evaluation_only_sampling_rate is not None:
            return self.evaluation_only_sampling_rate
        return self.sampling_rate

    def samples(self, session: Session, *, learnings: bool = False) -> bool:
        listed = not self.sources_enabled or session.source in self.sources_enabled
        return listed and session.draw < self.rate(evaluation_only=session.evaluation_only, learnings=learnings)

    def unsampled(self) -> Q:
        """The sessions that `samples` refuses for both purposes. Empty when every session is sampled."""
        usual, special = (
            max(self.rate(evaluation_only=only), self.rate(evaluation_only=only, learnings=True))
            for only in (False, True)
        )
        refused = Q()
        if (lowest := min(usual, special)) < 1:
            by_kind = Q(evaluation_only=False, draw__gte=usual) | Q(evaluation_only=True, draw__gte=special)
            refused = Q(draw__gte=lowest) & by_kind
        return refused | ~Q(source__in=self.sources_enabled) if self.sources_enabled else refused


class JudgeVersion(models.Model):
    """A model together with a rubric. Verdicts of different versions are not comparable."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="judge_versions", db_index=False)
    number = models.PositiveIntegerField()
    fingerprint = models.CharField(max_length=64, editable=False)
    model = models.TextField()
    prompt_version = models.CharField(max_length=20)
    agent_description = models.TextField(blank=True)
    success_definition = models.TextField()
    tools = models.JSONField(default=list, blank=True)
    created_at = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "fingerprint"], name="one_version_per_judge")]

    def __str__(self) -> str:
        return f"Judge {self.number} ({self.model})"

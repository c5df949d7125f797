from django.db import models

from apps.evaluation.models import Verdict
from apps.evaluation.models.work import Attempted
from apps.projects.models import Project


class Theme(models.Model):
    """A kind of failure. It keeps its name, so that weeks can be compared."""

    OTHER = "Other failures"

    project = models.ForeignKey(Project, models.CASCADE, related_name="themes")
    name = models.TextField()
    description = models.TextField(blank=True)
    last_day = models.IntegerField(help_text="The UTC day of its newest session, counted from 1970.")

    def __str__(self) -> str:
        return self.name


class Grouping(models.Model):
    """The theme of one failure. It counts for as long as its verdict does."""

    verdict = models.OneToOneField(Verdict, models.CASCADE, primary_key=True, related_name="grouping")
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    theme = models.ForeignKey(
        Theme, models.CASCADE, null=True, blank=True, related_name="+", help_text="None if the model gave no answer."
    )

    class Meta:
        indexes = [models.Index(fields=["project", "day"], name="grouping_by_day")]

    def __str__(self) -> str:
        return f"Theme of verdict {self.verdict_id}"


class Grouper(Attempted):
    """A project's grouping of failures. Whoever holds its lease is the only one to add themes."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="grouper")
    finished_days = models.JSONField(
        default=dict, blank=True, help_text="The failures and groupings that a day had when none was left to group."
    )

    def __str__(self) -> str:
        return f"Grouping of project {self.project_id}"

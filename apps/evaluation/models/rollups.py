from django.db import models

from apps.projects.models import Project


class Rollup(models.Model):
    """The counts of a UTC day's sessions with an outcome, or of the rest. Void while that part is marked dirty."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    has_outcome = models.BooleanField(default=True)
    tallies = models.BinaryField()
    rules = models.BinaryField()
    uses = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day", "has_outcome"], name="one_rollup_per_part")]

    def __str__(self) -> str:
        return f"Day {self.day}"

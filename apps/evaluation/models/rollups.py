from django.db import models

from apps.projects.models import Project


class Rollup(models.Model):
    """The counts of one UTC day, packed by `figures.days`. Void while the day is marked dirty."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    tallies = models.BinaryField()
    rules = models.BinaryField()
    uses = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day"], name="one_rollup_per_day")]

    def __str__(self) -> str:
        return f"Day {self.day}"

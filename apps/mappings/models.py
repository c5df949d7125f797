from django.db import models

from apps.streams.models import Stream


class MappingRevision(models.Model):
    """One saved state of a stream's mapping. Its definition never changes."""

    stream = models.ForeignKey(Stream, models.CASCADE, related_name="mappings", db_index=False)
    revision = models.PositiveIntegerField()
    definition = models.JSONField()
    rule_evidence = models.JSONField(default=dict, blank=True, help_text="Why a proposal chose each path.")
    warnings = models.JSONField(default=list, blank=True)
    example_ids = models.JSONField(default=list, blank=True)
    validated = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["stream_id", "revision"]
        constraints = [models.UniqueConstraint(fields=["stream", "revision"], name="one_mapping_per_revision")]

    def __str__(self) -> str:
        return f"Revision {self.revision}"

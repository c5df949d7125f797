"""The migration adds what models cannot describe: the inverted index over `Entry`, and the triggers behind `Change`."""

from django.db import models

from apps.conversations.models import Session
from apps.core.models import Leased
from apps.projects.models import Project


class Entry(models.Model):
    """The terms of one session, as of one revision."""

    # No constraint, so that indexing never makes a deletion fail. An entry that outlives its session has a `Change`.
    session = models.OneToOneField(
        Session, models.CASCADE, primary_key=True, related_name="search_entry", db_constraint=False
    )
    revision = models.PositiveIntegerField()
    dated_at = models.FloatField()
    shelf = models.TextField(blank=True, help_text="Its project and day. Blank if it is too large for the index.")
    terms = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "entries"
        indexes = [models.Index(fields=["dated_at"], condition=models.Q(shelf=""), name="entry_without_shelf")]

    def __str__(self) -> str:
        return f"Terms of session {self.session_id}"


class Change(models.Model):
    """A session was added, changed or deleted, and its entry has not followed yet."""

    project = models.ForeignKey(Project, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)
    session = models.ForeignKey(Session, models.DO_NOTHING, related_name="+", db_constraint=False, db_index=False)

    class Meta:
        indexes = [models.Index(fields=["project", "id"], name="change_by_project")]

    def __str__(self) -> str:
        return f"Change to session {self.session_id}"


class Indexer(Leased):
    """One row. Whoever holds its lease writes the entries."""

    def __str__(self) -> str:
        return "Search indexer"

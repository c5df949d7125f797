from django.db import models
from django.db.models import Exists, F, OuterRef, Q

from apps.conversations.models import Session
from apps.evaluation.figures.scope import Scope
from apps.projects.models import Project
from apps.reviews.sampling import Stratum

_IN_STRATUM = {
    Stratum.SUCCESS: Q(session__outcome__is_success=True),
    Stratum.FAILURE: Q(session__outcome__is_success=False),
    Stratum.UNJUDGED: Q(session__has_outcome=False),
}


class Answer(models.TextChoices):
    SUCCESS = "success"
    FAILURE = "failure"
    SKIP = "skip", "Skipped"


class LabelQuerySet(models.QuerySet["Label"]):
    def within(self, scope: Scope) -> LabelQuerySet:
        """On sessions that the scope's figures count."""
        sessions = scope.find(holdout=False).filter(pk=OuterRef("session"))
        return self.filter(Exists(sessions), project=scope.project)

    def drawn(self) -> LabelQuerySet:
        return self.filter(is_hand_picked=False)

    def decided(self) -> LabelQuerySet:
        return self.filter(answer__in=[Answer.SUCCESS, Answer.FAILURE])

    def unchanged(self) -> LabelQuerySet:
        return self.filter(revision=F("session__revision"))

    def in_stratum(self, stratum: Stratum) -> LabelQuerySet:
        return self.filter(_IN_STRATUM[stratum])

    def disagreeing(self) -> LabelQuerySet:
        too_kind = _IN_STRATUM[Stratum.SUCCESS] & Q(answer=Answer.FAILURE)
        too_harsh = _IN_STRATUM[Stratum.FAILURE] & Q(answer=Answer.SUCCESS)
        return self.unchanged().filter(too_kind | too_harsh)


class Label(models.Model):
    """A session put before a reviewer, and the answer. It also records the draw, which other labels' chances need."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="labels")
    session = models.ForeignKey(Session, models.SET_NULL, null=True, blank=True, related_name="labels")
    revision = models.PositiveIntegerField(help_text="That of the session when it was shown.")
    reviewer = models.CharField(max_length=150)
    answer = models.CharField(max_length=10, choices=Answer, blank=True, help_text="Blank while it is being read.")
    is_scripted = models.BooleanField(default=False, help_text="Made up for the demo.")
    is_hand_picked = models.BooleanField(default=False, help_text="Not drawn at random, so in no figure.")
    chance = models.FloatField(null=True, blank=True, help_text="That any of the draws so far would find this session.")
    drawn_at = models.FloatField()
    changed_at = models.FloatField()
    pool = models.TextField(blank=True, help_text="The dates and filters of the draw, as JSON.")
    last_message = models.BigIntegerField(default=0, help_text="Content with a later message was not in the draw.")
    odds = models.JSONField(default=dict, blank=True, help_text="Each session's chance in this draw, by its verdict.")

    objects = LabelQuerySet.as_manager()

    def __str__(self) -> str:
        return f"Label {self.pk}"

    @property
    def is_unchanged(self) -> bool:
        return self.session is not None and self.session.revision == self.revision

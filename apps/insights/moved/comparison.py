"""Two sets of a project's sessions, compared: two periods, or two agent versions."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from apps.conversations.models import Hold, SessionQuerySet
from apps.core.errors import Conflict, InvalidInput
from apps.evaluation.figures.scope import Scope
from apps.evaluation.judging.history import earlier_versions
from apps.evaluation.judging.jobs import Sample, start_job
from apps.evaluation.models import RegenerateJob
from apps.insights.moved.sides import Side
from apps.insights.moved.split import Split, split
from apps.insights.rows import Row, rows_of

SAMPLE_SIZE = 300


@dataclass(frozen=True)
class Comparison:
    scopes: tuple[Scope, Scope]
    sides: tuple[Side, Side]

    @cached_property
    def split(self) -> Split:
        return split(*self.sides)

    @cached_property
    def outdated(self) -> dict[int, int]:
        """Verdicts by each judge version that the project's present one could give again. Empty without a model."""
        counts = (self.sides[0].figures + self.sides[1].figures).judges
        earlier = earlier_versions(self.scopes[0].project.pk).filter(pk__in=counts)
        return {pk: counts[pk] for pk in earlier.values_list("pk", flat=True)}

    @property
    def sample_size(self) -> int:
        """How many sessions `judge_sample` would judge."""
        return min(SAMPLE_SIZE, sum(self.outdated.values())) if self.split.judges.changed else 0

    def outdated_sessions(self) -> list[SessionQuerySet]:
        """Of each side."""
        outdated = Q(outcome__judge__in=self.outdated, hold=Hold.NONE)
        return [scope.find(verdict="any").filter(outdated) for scope in self.scopes]

    def judge_sample(self) -> RegenerateJob:
        """Has the present judge read a fair sample of what earlier ones did, which measures how they differ."""
        found = (sessions.order_by("draw").values_list("draw", "pk") for sessions in self.outdated_sessions())
        drawn = sorted(row for rows in found for row in rows[: self.sample_size])[: self.sample_size]
        if not drawn:
            raise Conflict(
                "There is nothing to judge again. That takes a model, a change of judge between the two sides, and "
                "verdicts of an earlier judge version.",
                code="nothing_to_judge",
            )
        first, end = min(scope.start or 0 for scope in self.scopes), max(scope.end or 0 for scope in self.scopes)
        sample = Sample(sum(self.outdated.values()), [pk for _, pk in drawn])
        return start_job(self.scopes[0].project.pk, from_ts=int(first), to_ts=int(end) - 1, sample=sample)


def compare(before: Scope, after: Scope, *, read: Callable[[Scope], Iterable[Row]] = rows_of) -> Comparison:
    """Both scopes need a start and an end. `read` is for a caller that has their counts at hand."""
    apart = (before.end or 0) <= (after.start or 0) or (after.end or 0) <= (before.start or 0)
    if not apart and (before.version == after.version or None in (before.version, after.version)):
        raise InvalidInput(
            "The two sides share sessions. Choose periods that do not overlap, or two different versions.",
            code="sides_overlap",
        )
    return Comparison((before, after), (Side(read(before)), Side(read(after))))

"""Which sessions a figure is about, said once for the rollups and for the lists."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from django.db.models import Exists, OuterRef, Q

from apps.conversations.models import Session, SessionLearning, SessionQuerySet
from apps.core.prefixes import is_among
from apps.evaluation.configuration import settings_of
from apps.evaluation.figures.days import Cell
from apps.evaluation.figures.tally import LAST_BIN
from apps.evaluation.ledger import Ledger, unfinished_assessments
from apps.evaluation.models import EvaluationSettings
from apps.projects.models import Project


@dataclass(frozen=True)
class Scope:
    """A project's sessions dated from `start` up to, but not including, `end`; None leaves that side open.

    For whole UTC days, `end` is the midnight after the last. `sources` and `version` match exactly, and the empty
    string is a value like any other; None means all.
    """

    project: Project
    start: float | None = None
    end: float | None = None
    sources: Collection[str] | None = None
    version: str | None = None

    @cached_property
    def settings(self) -> EvaluationSettings:
        return settings_of(self.project.pk)

    def but(self, **changes: Any) -> Scope:
        """Another scope of the same project, without reading its settings again."""
        other = replace(self, **changes)
        vars(other)["settings"] = self.settings
        return other

    @cached_property
    def _holdout_sources(self) -> set[str]:
        marked = set(self.settings.holdout_sources)
        # Someone who asks for nothing but holdout sources wants their figures, not an empty page.
        return set() if self.sources is not None and marked.issuperset(self.sources) else marked

    def includes(self, cell: Cell) -> bool:
        return (self.sources is None or cell.source in self.sources) and self.version in (None, cell.version)

    def is_holdout(self, source: str, holdout_arm: bool) -> bool:
        return holdout_arm or source in self._holdout_sources

    @property
    def wanted_labels(self) -> dict[str, Collection[str]]:
        wanted = {"source": self.sources, "agent_version": None if self.version is None else [self.version]}
        return {field: labels for field, labels in wanted.items() if labels is not None}

    def labels(self, prefix: str = "") -> Q:
        """The conditions on source and version, for a model that reaches its session through `prefix`."""
        return Q(*(is_among(prefix + field, labels) for field, labels in self.wanted_labels.items()))

    def period(self, field: str) -> Q:
        wanted = {f"{field}__gte": self.start, f"{field}__lt": self.end}
        return Q(**{name: value for name, value in wanted.items() if value is not None})

    def find(
        self,
        *,
        verdict: Literal["success", "failure", "any"] | None = None,
        failure_type: str | None = None,
        without_failure_type: str | None = None,
        has_turns: bool | None = None,
        escalated: bool | None = None,
        corrections: int | None = None,
        judge: int | None = None,
        theme: int | None = None,
        learning: int | None = None,
        without_learning: int | None = None,
        state: str | None = None,
        unfinished: bool | None = None,
        holdout: bool | None = None,
    ) -> SessionQuerySet:
        """The sessions behind a figure of `Overview`, newest first by `dated_at`.

        `session.outcome` is the verdict that counts; it exists if `session.has_outcome`. `verdict="any"` gives a
        rate's whole `n`, and with `learning` (a primary key) a rule's. `failure_type` is a key of
        `Figures.failure_types`, `corrections` an index of the histogram, `judge` a `JudgeVersion`'s primary key and
        `state` a `ledger.State`. A condition on the outcome leaves holdouts out, as the figures do, unless
        `holdout=True` asks for them.
        """
        of_outcome: dict[str, Any] = {
            "is_success": {"success": True, "failure": False}.get(verdict or ""),
            "failure_kind": failure_type,
            "turns_to_resolution__isnull": None if has_turns is None else not has_turns,
            "is_escalated": escalated,
            "corrections__gte" if corrections == LAST_BIN else "corrections": corrections,
            "judge": judge,
            "grouping__theme": theme,  # The insights app adds this relation.
        }
        of_outcome = {f"outcome__{name}": value for name, value in of_outcome.items() if value is not None}
        found = Session.objects.filter(self.period("dated_at"), self.labels(), project=self.project)
        if verdict or of_outcome or without_failure_type:
            found, holdout = found.filter(has_outcome=True, **of_outcome), bool(holdout)
        if failure_type and verdict == "success":
            found = found.none()  # The database would read every session to learn that.
        if without_failure_type:
            found = found.filter(~Q(outcome__failure_kind=without_failure_type))
        if holdout is not None:
            held_out = Q(holdout=True) | Q(source__in=self._holdout_sources)
            found = found.filter(held_out if holdout else ~held_out)
        uses = SessionLearning.objects.filter(session=OuterRef("pk"))
        if learning is not None:
            found = found.filter(Exists(uses.filter(learning=learning)))
        if without_learning is not None:
            found = found.exclude(Exists(uses.filter(learning=without_learning)))
        if unfinished is not None:
            given_up = Q(pk__in=unfinished_assessments(self.project.pk).values("pk"))
            found = found.filter(given_up if unfinished else ~given_up)
        if state is not None:
            found = found.filter(Ledger(self.project.pk).condition(state))
        return found.order_by("-dated_at", "-id")

"""What the labels say about a pool's sessions."""

from functools import cached_property
from typing import Literal

from django.db.models import Max

from apps.reviews.agreement import Kappa, kappa
from apps.reviews.models import Answer, Label, LabelQuerySet
from apps.reviews.pools import Pool
from apps.reviews.sampling import Observation, Sample, Share, Stratum

Status = Literal["no_labels", "too_few", "outdated", "ok"]

MOST_UNREACHED = 0.5
"""With more of the sessions beyond the reach of every draw, the labels are about other traffic."""


class Findings:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._labels = Label.objects.within(pool.scope)
        rows = self._labels.drawn().decided().unchanged()
        columns = ("session__outcome__is_success", "answer", "chance", "is_scripted")
        counted = [row for row in rows.values_list(*columns) if pool.sizes.get(Stratum.of(row[0]))]
        self.n, self.scripted = len(counted), sum(row[3] for row in counted)
        self._sample = Sample(
            pool.sizes,
            (
                Observation(Stratum.of(verdict), answer == Answer.SUCCESS, chance)
                for verdict, answer, chance, _ in counted
            ),
        )

    @cached_property
    def status(self) -> Status:
        if not self.n:
            return "no_labels"
        if self._estimate and self.unreached > MOST_UNREACHED:
            return "outdated"
        return "ok" if self._estimate else "too_few"

    @property
    def success(self) -> Share | None:
        return self._estimate if self.status == "ok" else None

    @cached_property
    def agreement(self) -> Share | None:
        return self._sample.agreement if self.status == "ok" else None

    @cached_property
    def kappa(self) -> Kappa | None:
        return kappa(self._sample.table) if self.agreement else None

    @property
    def corrects_verdicts(self) -> bool:
        """Otherwise most sessions have none, and the rate rests on the labels alone."""
        return Stratum.UNJUDGED not in self.pool.sizes

    @property
    def judged_success(self) -> float | None:
        successes, failures = self.pool.sizes[Stratum.SUCCESS], self.pool.sizes[Stratum.FAILURE]
        return successes / (successes + failures) if successes + failures else None

    @cached_property
    def unreached(self) -> float:
        """The share of the sessions that no draw could have found: they came later, or were filtered out."""
        if not self.n:
            return 1
        draws = Label.objects.filter(project=self.pool.scope.project, chance__isnull=False)
        by_date = self.pool.reached_by(draws.values_list("pool").annotate(last=Max("drawn_at")))
        # Dates say nothing of history that was imported after the draws; the labels' weights do.
        return 1 - min(by_date, self._sample.most_sessions_reached) / self.pool.total

    @property
    def disagreements(self) -> LabelQuerySet:
        """Hand-picked labels included, the latest first."""
        return self._labels.disagreeing().order_by("-pk")

    @cached_property
    def left_out(self) -> dict[str, int]:
        """Answers that are in no figure, by the reason."""
        drawn = self._labels.drawn()
        unchanged = drawn.decided().unchanged().count()
        return {
            "skipped": drawn.filter(answer=Answer.SKIP).count(),
            "session_changed": drawn.decided().count() - unchanged,
            "no_verdict": unchanged - self.n,
            "hand_picked": self._labels.filter(is_hand_picked=True).count(),
        }

    @cached_property
    def _estimate(self) -> Share | None:
        return self._sample.success

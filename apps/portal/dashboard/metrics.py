"""The five headline figures: how each is named and written, and which sessions are behind it."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor

from apps.evaluation.figures.statistics import Change, Estimate
from apps.evaluation.figures.tally import Figures
from apps.portal.charts import Scale
from apps.portal.formats import DASH, number, percent, signed


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    meaning: str = ""
    is_rate: bool = True
    lower_is_better: bool | None = False
    """None when nobody has said which way is up."""

    counted: str = ""
    """The filter for a rate's numerator."""

    population: str = "verdict=any"
    unit: str = "session"

    def of(self, figures: Figures) -> Estimate:
        return getattr(figures, self.name)

    def write(self, value: float | None) -> str:
        return percent(value) if self.is_rate else number(value, 2)

    def tick(self, value: float) -> str:
        return f"{value * 100:g}%" if self.is_rate else f"{value:g}"

    def interval(self, estimate: Estimate) -> str:
        return DASH if estimate.low is None else f"{self.write(estimate.low)} to {self.write(estimate.high)}"

    def sample(self, estimate: Estimate) -> str:
        return f"{estimate.total:,.0f} of {estimate.n:,}" if self.is_rate else f"{estimate.n:,}"

    def scale(self, values: list[float]) -> Scale:
        return Scale.around(values, least_span=0.2, ceiling=1) if self.is_rate else Scale.around(values, least_span=0.5)

    def tight_scale(self, values: list[float]) -> Scale:
        """For a small trend, which has no axis."""
        middle, span = (min(values) + max(values)) / 2, max(max(values) - min(values), 0.1)
        return Scale(middle - span / 2, middle + span / 2, span)


SUCCESS = Metric("success", "Success", "Sessions whose main task was done", counted="verdict=success")
METRICS = {
    metric.name: metric
    for metric in (
        SUCCESS,
        Metric(
            "behavior_success",
            "Behaviour success",
            "Success, leaving out sessions that a system error ended",
            counted="verdict=success",
            population="without_failure_type=system_error",
        ),
        Metric("corrections", "Corrections", "User corrections per session", is_rate=False, lower_is_better=True),
        Metric(
            "turns",
            "Turns to resolve",
            "User turns per resolved session",
            is_rate=False,
            lower_is_better=True,
            population="has_turns=1",
            unit="resolution",
        ),
        Metric("escalation", "Escalations", "Sessions handed to a person", lower_is_better=True, counted="escalated=1"),
    )
}


@dataclass(frozen=True)
class Difference:
    """A change as it is shown. It has a colour only if it is more than noise."""

    metric: Metric
    change: Change

    @property
    def text(self) -> str:
        return self._write(self.change.value) + (" pts" if self.metric.is_rate else "")

    @property
    def interval(self) -> str:
        low, high = self.change.low, self.change.high
        return DASH if low is None or high is None else f"{self._write(low)} to {self._write(high)}"

    @property
    def tone(self) -> str:
        if not self.change.is_clear or self.metric.lower_is_better is None:
            return ""
        return "good" if (self.change.value < 0) == self.metric.lower_is_better else "bad"

    @property
    def direction(self) -> str:
        return "up" if self.change.value > 0 else "down"

    def _write(self, value: float) -> str:
        return signed(value * 100) if self.metric.is_rate else signed(value, 2)


def difference(metric: Metric, change: Change | None, *, testable: bool = True) -> Difference | None:
    if change is None:
        return None
    return Difference(metric, change if testable else Change(change.value, None, None, False))


@dataclass(frozen=True)
class Reading:
    """A metric over some sessions. `sessions` is the address of their list."""

    metric: Metric
    figures: Figures
    sessions: str

    @cached_property
    def estimate(self) -> Estimate:
        return self.metric.of(self.figures)

    @property
    def text(self) -> str:
        return self.metric.write(self.estimate.value)

    @property
    def interval(self) -> str:
        return self.metric.interval(self.estimate)

    @property
    def short_interval(self) -> str:
        """Rounded outwards, so that it never claims more than the interval does."""
        low, high = self.estimate.low, self.estimate.high
        if low is None or high is None:
            return DASH
        if self.metric.is_rate:
            return f"{floor(low * 100)}–{ceil(high * 100)}%"
        return f"{floor(low * 100) / 100:,.2f}–{ceil(high * 100) / 100:,.2f}"

    @property
    def counted_url(self) -> str:
        return f"{self.sessions}&{self.metric.counted}"

    @property
    def population_url(self) -> str:
        return f"{self.sessions}&{self.metric.population}"

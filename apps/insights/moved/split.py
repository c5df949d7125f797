"""Splits a change in the success rate into parts that add up to it. docs/insights.md has the method."""

from enum import StrEnum

from msgspec import Struct

from apps.evaluation.figures.statistics import MIN_FOR_CLEAR_CHANGE, Change, Estimate, change, rate
from apps.insights.moved.judges import JudgePart, judge_part
from apps.insights.moved.sides import Noisy, Side

MIN_SHARED = 0.25
"""Of one side's sessions at least, the share that must come from sources which both sides have."""

MOST_UNMEASURED = 0.05
NEGLIGIBLE = 0.03


class Obstacle(StrEnum):
    NO_VERDICTS = "no_verdicts"
    NO_SHARED_SOURCES = "no_shared_sources"
    JUDGES_NOT_COMPARED = "judges_not_compared"


class Certainty(StrEnum):
    PROBABLY_REAL = "probably_real"
    TOO_EARLY = "too_early_to_tell"
    LITTLE_OR_NONE = "little_or_none"
    NO_CHANGE = "no_change"
    CANNOT_TELL = "cannot_tell"


class SourcePart(Struct, frozen=True):
    source: str
    before: Estimate
    after: Estimate
    mix: float
    """What the change in its share of the traffic added to the overall rate."""

    within: float
    """What the change in its own rate added."""

    @property
    def contribution(self) -> float:
        return self.mix + self.within


class FailurePart(Struct, frozen=True):
    """`before` and `after` are shares of all sessions with a verdict, and `contribution` is in the success rate."""

    failure_type: str
    before: Estimate
    after: Estimate
    contribution: Change


class Split(Struct, frozen=True):
    """`total = mix + within` and `within = agent + judge`. A part that `obstacle` keeps unknown is None."""

    before: Estimate
    after: Estimate
    total: Change | None = None
    mix: Change | None = None
    within: Change | None = None
    agent: Change | None = None
    judge: Change | None = None
    obstacle: Obstacle | None = None
    judges: JudgePart = JudgePart()
    sources: list[SourcePart] = []
    """Largest contribution first, like `failure_types`. Each list adds up to `total`."""

    failure_types: list[FailurePart] = []


def certainty(part: Change | None) -> Certainty:
    if part is None or part.low is None or part.high is None:
        return Certainty.CANNOT_TELL
    if part.is_clear:
        return Certainty.PROBABLY_REAL
    if (reach := max(-part.low, part.high)) < 1e-9:
        return Certainty.NO_CHANGE
    return Certainty.LITTLE_OR_NONE if reach <= NEGLIGIBLE else Certainty.TOO_EARLY


def split(before: Side, after: Side) -> Split:
    rates = before.figures.success, after.figures.success
    if (total := change(rates[1], rates[0])) is None:
        return Split(*rates, obstacle=Obstacle.NO_VERDICTS)
    failures, shared = _failure_parts(before, after), sorted(before.sources.keys() & after.sources.keys())
    if max(sum(map(side.share, shared)) for side in (before, after)) < MIN_SHARED:
        return Split(*rates, total, obstacle=Obstacle.NO_SHARED_SOURCES, failure_types=failures)

    # The fixed mix weighs a source by the harmonic mean of its two shares: little, if either side has little of it.
    weights = {source: 1 / (1 / before.share(source) + 1 / after.share(source)) for source in shared}
    whole = sum(weights.values())
    weights = {source: weight / whole for source, weight in weights.items()}
    sources, mix, within = _source_parts(before, after, weights, total.value)
    judges = judge_part(before, after, weights)

    testable = min(before.n, after.n) >= MIN_FOR_CLEAR_CHANGE
    # With one source the two are the same figure, and must not disagree about whether it is clear.
    agent = both = total if len(sources) == 1 else within.change(testable=testable)
    mixed, judge = mix.change(testable=testable), judges.effect.change(testable=testable, slack=judges.unmeasured)
    if judges.unmeasured > MOST_UNMEASURED:
        return Split(*rates, total, mixed, both, None, None, Obstacle.JUDGES_NOT_COMPARED, judges, sources, failures)
    if judges.changed:
        rest = Noisy(within.value - judges.effect.value, within.variance + judges.effect.variance)
        agent = rest.change(testable=testable, slack=judges.unmeasured)
    return Split(*rates, total, mixed, both, agent, judge, None, judges, sources, failures)


def _source_parts(
    before: Side, after: Side, weights: dict[str, float], total: float
) -> tuple[list[SourcePart], Noisy, Noisy]:
    parts, mix_variance, within_variance = [], 0.0, 0.0
    for source in sorted(before.sources.keys() | after.sources.keys()):
        weight = weights.get(source, 0.0)
        mix, within = 0.0, weight * total
        for sign, side in ((-1, before), (1, after)):
            if share := side.share(source):
                lead = side.lead(source)
                mix += sign * (share - weight) * lead.value
                within += sign * weight * lead.value
                # The source's rate is uncertain, and so is its share.
                mix_variance += (share - weight) ** 2 * lead.variance + share * lead.value**2 / side.n
                within_variance += weight**2 * lead.variance
        old, new = (side.sources[source].success if source in side.sources else rate(0, 0) for side in (before, after))
        parts.append(SourcePart(source, old, new, mix, within))
    parts.sort(key=lambda part: -abs(part.contribution))
    mix = sum(part.mix for part in parts)
    return parts, Noisy(mix, mix_variance), Noisy(total - mix, within_variance)


def _failure_parts(before: Side, after: Side) -> list[FailurePart]:
    then, now, parts = before.figures.failure_types, after.figures.failure_types, []
    for kind in sorted(then.keys() | now.keys()):
        old, new = rate(then.get(kind, 0), before.n), rate(now.get(kind, 0), after.n)
        if fewer := change(old, new):
            parts.append(FailurePart(kind, old, new, fewer))
    return sorted(parts, key=lambda part: -abs(part.contribution.value))

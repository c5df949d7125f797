"""Success with a rule against success without it, within strata of one day, source and agent version."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from apps.evaluation.figures.statistics import Z

Uses = dict[int, Sequence[int]]
"""By learning: the first four fields of `Terms`."""

TermsByRule = dict[int, Sequence[float]]
"""By learning: the fields of `Terms`, as plain rows because there are many."""


class Terms(NamedTuple):
    """A rule's sums over strata. Strata add up, so a day's sums can be stored."""

    n: int
    successes: int
    cited: int
    retrieved: int
    compared_with: int
    """Sessions with the rule in strata that also have some without."""

    compared_without: int
    weight: float
    excess: float
    p: float
    q: float
    null_variance: float

    @property
    def lift(self) -> tuple[float, float, float]:
        """The Mantel-Haenszel risk difference, and its interval by Sato's variance."""
        value = self.excess / self.weight
        # Sato's variance vanishes when the two groups differ completely; the second term keeps the interval open.
        margin = Z * math.sqrt(max(value * self.p + self.q, 0.25)) / self.weight
        return value, max(-1.0, value - margin), min(1.0, value + margin)

    @property
    def p_value(self) -> float:
        """Of the Cochran-Mantel-Haenszel test."""
        if self.null_variance < 1e-9:
            return 1.0
        return math.erfc(abs(self.excess) / math.sqrt(2 * self.null_variance))


def stratum_terms(uses: Uses, *, n: float, successes: float) -> TermsByRule:
    spread = successes * (n - successes) / (n * (n - 1)) if n > 1 else 0.0
    terms: TermsByRule = {}
    for rule, (used, won, cited, retrieved) in uses.items():
        rest, rest_won = n - used, successes - won
        weight = used * rest / n
        terms[rule] = (
            used,
            won,
            cited,
            retrieved,
            used if rest else 0,
            rest,
            weight,
            won - used * successes / n,
            (used * used * rest_won - rest * rest * won + used * rest * (rest - used) / 2) / (n * n),
            (won * (rest - rest_won) + rest_won * (used - won)) / (2 * n),
            weight * spread,
        )
    return terms


def sum_terms(parts: Iterable[Mapping[int, Sequence[float]]]) -> TermsByRule:
    rows = defaultdict(list)
    for part in parts:
        for rule, row in part.items():
            rows[rule].append(row)
    return {rule: each[0] if len(each) == 1 else list(map(sum, zip(*each, strict=True))) for rule, each in rows.items()}

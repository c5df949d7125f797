"""How far a judge's answers match known ones."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from apps.evaluation.figures.statistics import Estimate, rate
from apps.reviews.sampling import DRAWS, middle

Table = Mapping[Any, float]
"""Counts by a pair of the known answer and the judge's."""


class Pairing(NamedTuple):
    known: Hashable
    judged: Hashable
    group: Hashable


class Kappa(Struct, frozen=True):
    """Cohen's: 1 is full agreement, and 0 is what chance gives."""

    value: float
    low: float
    high: float


def agreement_of(pairings: Sequence[Pairing]) -> tuple[Estimate, Kappa | None]:
    """Where the members of a group tend to be right or wrong together, the intervals widen to match."""
    hits = sum(known == judged for known, judged, _ in pairings)
    worth = 1 / _design_effect(pairings, hits)
    estimate = rate(hits * worth, len(pairings) * worth)
    table = {cell: count * worth for cell, count in Counter(pairing[:2] for pairing in pairings).items()}
    return Estimate(estimate.value, estimate.low, estimate.high, len(pairings), hits), kappa(table)


def kappa(table: Table) -> Kappa | None:
    """None unless the known answers differ. The interval is from the table's Dirichlet posterior, Jeffreys' prior."""
    known = sorted({answer for (answer, _), count in table.items() if count}, key=str)
    if len(known) < 2:
        return None
    judged = sorted({*known, *(answer for _, answer in table)}, key=str)
    shapes = {(row, column): table.get((row, column), 0) + 0.5 for row in known for column in judged}
    gamma = random.Random(0).gammavariate
    draws = (_kappa({cell: gamma(shape, 1) for cell, shape in shapes.items()}) for _ in range(DRAWS))
    value = _kappa(table)
    return Kappa(value, *middle(draws, value))


def _kappa(table: Table) -> float:
    total = sum(table.values())
    rows: dict[Hashable, float] = defaultdict(float)
    columns: dict[Hashable, float] = defaultdict(float)
    for (row, column), count in table.items():
        rows[row] += count / total
        columns[column] += count / total
    by_chance = sum(share * columns[answer] for answer, share in rows.items())
    return (sum(table.get((answer, answer), 0) for answer in rows) / total - by_chance) / (1 - by_chance)


def _design_effect(pairings: Sequence[Pairing], hits: int) -> float:
    """The variance of the agreement with groups as the units, over that with single cases; at least 1."""
    if not 0 < hits < len(pairings):
        return 1
    share = hits / len(pairings)
    residuals: dict[Hashable, float] = defaultdict(float)
    for known, judged, group in pairings:
        residuals[group] += (known == judged) - share
    return max(1, sum(residual**2 for residual in residuals.values()) / (hits * (1 - share)))

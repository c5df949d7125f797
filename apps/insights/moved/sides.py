"""The counts of one side of a comparison, and sums that carry their uncertainty."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from apps.evaluation.figures.statistics import Change, Z
from apps.evaluation.figures.tally import Figures
from apps.insights.rows import Row

NO_JUDGE = 0
"""Stands for reported and scripted outcomes among the keys of judge versions."""


class Count(NamedTuple):
    n: int = 0
    successes: int = 0


class Noisy(NamedTuple):
    value: float = 0
    variance: float = 0

    def change(self, *, testable: bool, slack: float = 0) -> Change:
        """`slack` widens the interval by an error that has a bound and no distribution."""
        margin = Z * math.sqrt(self.variance) + slack
        return Change(
            self.value, self.value - margin, self.value + margin, testable and abs(self.value) > margin + 1e-9
        )


def by_judge(figures: Figures) -> dict[int, Count]:
    won = figures.family("judge_successes")
    counts = {judge: Count(n, won.get(str(judge), 0)) for judge, n in figures.judges.items()}
    if rest := figures.n - sum(count.n for count in counts.values()):
        counts[NO_JUDGE] = Count(rest, figures.count("successes") - sum(won.values()))
    return counts


class Side:
    def __init__(self, rows: Iterable[Row]) -> None:
        self.rows = [row for row in rows if row[2].get("n")]
        tallies = defaultdict(list)
        for _, cell, tally in self.rows:
            tallies[cell.source].append(tally)
        self.sources = {source: Figures(each) for source, each in tallies.items()}
        self.figures = Figures(tally for _, _, tally in self.rows)
        self.judges = {source: by_judge(figures) for source, figures in self.sources.items()}
        self.n, self.successes = self.figures.n, self.figures.count("successes")

    def share(self, source: str) -> float:
        return self.sources[source].n / self.n if source in self.sources else 0.0

    def judged_share(self, source: str, judge: int) -> float:
        return self.judges[source].get(judge, Count()).n / self.sources[source].n

    def lead(self, source: str) -> Noisy:
        """How far the source's rate is above the side's."""
        n, successes = self.sources[source].n, self.sources[source].count("successes")
        # Without the pull towards the overall rate, a small source with no failure would look certain.
        smooth = (successes + 4 * (self.successes + 2) / (self.n + 4)) / (n + 4)
        return Noisy(successes / n - self.successes / self.n, smooth * (1 - smooth) / n)

"""The part of a change that comes from who gave the verdicts."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from apps.evaluation.figures.lift import Terms, stratum_terms, sum_terms
from apps.evaluation.figures.statistics import Z
from apps.evaluation.figures.tally import Figures
from apps.insights.moved.sides import NO_JUDGE, Count, Noisy, Side, by_judge

MIN_PAIRS = 30
RARE_VERDICT = 0.1
MIN_OVERLAP = 50
OVERLAP_PER_PAIR = 20
CHANCE_SHIFT = 3
"""In standard errors: the share of reported outcomes wanders this far without anything having changed."""


class JudgePart(NamedTuple):
    effect: Noisy = Noisy()
    unmeasured: float = 0
    """The share of the verdicts that passed between judges whom nothing compares. It bounds their effect."""

    paired: int = 0
    overlapping: int = 0

    @property
    def changed(self) -> bool:
        return bool(self.unmeasured or self.paired or self.overlapping)


def judge_part(before: Side, after: Side, weights: Mapping[str, float]) -> JudgePart:
    """Puts all judges on the scale of one: whichever leaves the least unknown."""
    judges = _Judges(before, after, weights)
    parts = map(judges.against, sorted(judges.shifts))
    return min(parts, key=lambda part: (round(part.unmeasured, 9), part.effect.variance), default=JudgePart())


class _Judges:
    def __init__(self, before: Side, after: Side, weights: Mapping[str, float]) -> None:
        self.sides = (before, after)
        self.shifts: defaultdict[int, dict[str, float]] = defaultdict(dict)
        """How much of the verdicts each judge gained in each source, at the fixed mix."""
        for source, weight in weights.items():
            for judge in before.judges[source].keys() | after.judges[source].keys():
                gained = after.judged_share(source, judge) - before.judged_share(source, judge)
                self.shifts[judge][source] = weight * gained

    def against(self, reference: int) -> JudgePart:
        terms: list[tuple[float, Noisy]] = []
        unmeasured, paired, overlapping = 0.0, 0, 0
        for judge, shifts in self.shifts.items():
            shift, moved = sum(shifts.values()), sum(map(abs, shifts.values()))
            if judge == reference or moved < 1e-12 or (judge == NO_JUDGE and self._is_chance(shift)):
                continue
            if NO_JUDGE in (judge, reference):
                # Teams choose which outcomes they report, so those sessions say nothing of the others.
                unmeasured += abs(shift)
            elif (found := self._paired(judge, reference)) >= MIN_PAIRS and self._are_varied(judge, reference):
                terms += self._from_pairs(judge, reference)
                paired += found
            elif (overlap := self._overlap(judge, reference)) is not None:
                value, low, high = overlap.lift
                terms.append((shift, Noisy(value, ((high - low) / (2 * Z)) ** 2)))
                overlapping += int(overlap.compared_with + overlap.compared_without)
            else:
                unmeasured += moved
        value = sum(shift * leniency.value for shift, leniency in terms)
        variance = sum(shift**2 * leniency.variance for shift, leniency in terms)
        return JudgePart(Noisy(value, variance), unmeasured, paired, overlapping)

    def _is_chance(self, shift: float) -> bool:
        """Of a shift in the share of reported outcomes."""
        counts = [(by_judge(side.figures).get(NO_JUDGE, Count()).n, side.n) for side in self.sides]
        share = sum(reported for reported, _ in counts) / sum(n for _, n in counts)
        error = math.sqrt(share * (1 - share) * sum(1 / n for _, n in counts))
        return all(0 < reported < n for reported, n in counts) and abs(shift) <= CHANCE_SHIFT * error

    @cached_property
    def _tables(self) -> defaultdict[tuple[int, int], defaultdict[str, Counter[tuple[bool, bool]]]]:
        tables: defaultdict[tuple[int, int], defaultdict[str, Counter[tuple[bool, bool]]]]
        tables = defaultdict(lambda: defaultdict(Counter))
        for source, figures in (each for side in self.sides for each in side.sources.items()):
            for pair, n in figures.pairs.items():
                tables[pair.earlier, pair.later][source][pair.was_success, pair.is_success] += n
        return tables

    def _paired(self, earlier: int, later: int) -> int:
        return sum(table.total() for table in self._tables[earlier, later].values())

    def _are_varied(self, judge: int, reference: int) -> bool:
        """Whether the pairs include each verdict that the judge often gives."""
        seen = {was for table in self._tables[judge, reference].values() for was, _ in table}
        own = by_judge(self.sides[0].figures + self.sides[1].figures)[judge]
        shares = {True: own.successes / own.n, False: 1 - own.successes / own.n}
        return all(verdict in seen or share <= RARE_VERDICT for verdict, share in shares.items())

    def _from_pairs(self, judge: int, reference: int) -> list[tuple[float, Noisy]]:
        """A rubric may treat sources differently, so one with enough pairs goes by its own."""
        tables, shifts = self._tables[judge, reference], self.shifts[judge]
        own = {source for source in shifts if tables[source].total() >= MIN_PAIRS}
        groups = [([source], tables[source]) for source in sorted(own)]
        groups.append((sorted(shifts.keys() - own), sum(tables.values(), Counter())))
        terms = []
        for sources, table in groups:
            counts = [side.judges[source].get(judge, Count()) for side in self.sides for source in sources]
            if n := sum(count.n for count in counts):
                passed = sum(count.successes for count in counts) / n
                terms.append((sum(shifts[source] for source in sources), _leniency(table, passed)))
        return terms

    def _overlap(self, judge: int, reference: int) -> Terms | None:
        """The two judges on different sessions of one day, source and agent version."""
        strata = []
        for side in self.sides:
            for _, _, tally in side.rows:
                if tally.get(f"judge:{judge}") and tally.get(f"judge:{reference}"):
                    counts = by_judge(Figures([tally]))
                    one, other = counts[judge], counts[reference]
                    both = {"n": one.n + other.n, "successes": one.successes + other.successes}
                    strata.append(stratum_terms({judge: (*one, 0, 0)}, **both))
        terms = Terms._make(sum_terms(strata)[judge]) if strata else None
        # Sessions that were judged again may have been chosen for their verdict, so they must be few among these.
        needed = max(MIN_OVERLAP, OVERLAP_PER_PAIR * (self._paired(judge, reference) + self._paired(reference, judge)))
        return terms if terms and min(terms.compared_with, terms.compared_without) >= needed else None


def _leniency(table: Counter[tuple[bool, bool]], passed: float) -> Noisy:
    """How much higher the earlier judge scores. `passed` is its success rate on the sessions that it still counts for.

    Successes and failures are weighed apart, so that judging mostly failures again does not tilt the result.
    """
    value = variance = 0.0
    for verdict, weight in ((True, passed), (False, passed - 1)):
        overturned, n = table[verdict, not verdict], table[verdict, True] + table[verdict, False]
        smooth = (overturned + 1) / (n + 2)
        value += weight * overturned / max(n, 1)
        variance += weight**2 * smooth * (1 - smooth) / max(n, 1)
    return Noisy(value, variance)

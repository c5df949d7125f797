"""Counts that add up, and the figures that follow from them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from apps.evaluation.figures.statistics import Estimate, mean, rate
from apps.evaluation.models import FailureType

BIN_LABELS = ("0", "1", "2", "3", "4", "5+")
LAST_BIN = len(BIN_LABELS) - 1

Tally = dict[str, float]
"""Counts and sums by name. A name with a colon is one of a family, as in `failure:wrong_tool`."""


class Pair(NamedTuple):
    """The same messages, as an earlier judge version saw them and as the one that counts does."""

    earlier: int
    later: int
    was_success: bool
    is_success: bool

    @property
    def name(self) -> str:
        """In a tally."""
        return "pair:{:d}:{:d}:{:d}:{:d}".format(*self)


def add(target: Tally, other: Mapping[str, float], sign: int = 1) -> None:
    for name, amount in other.items():
        target[name] = target.get(name, 0) + sign * amount


def total(tallies: Iterable[Tally]) -> Tally:
    sums: Tally = defaultdict(int)
    for tally in tallies:
        for name, amount in tally.items():
            sums[name] += amount
    return sums


class Figures:
    """The figures of some sessions. All but the scores are of those that have an outcome."""

    def __init__(self, tallies: Iterable[Tally] = ()) -> None:
        self._tally = total(tallies)

    def __add__(self, other: Figures) -> Figures:
        return Figures([self._tally, other._tally])

    def count(self, name: str) -> int:
        return int(self._tally.get(name, 0))

    def family(self, name: str) -> dict[str, int]:
        """Largest first."""
        prefix = f"{name}:"
        found = [(key.removeprefix(prefix), int(n)) for key, n in self._tally.items() if key.startswith(prefix) and n]
        return dict(sorted(found, key=lambda pair: (-pair[1], pair[0])))

    @property
    def n(self) -> int:
        return self.count("n")

    @property
    def system_errors(self) -> int:
        return self.count(f"failure:{FailureType.SYSTEM_ERROR}")

    @property
    def success(self) -> Estimate:
        return rate(self.count("successes"), self.n)

    @property
    def behavior_success(self) -> Estimate:
        """Success among the sessions that no system error ended."""
        return rate(self.count("successes"), self.n - self.system_errors)

    @property
    def escalation(self) -> Estimate:
        return rate(self.count("escalated"), self.n)

    @property
    def corrections(self) -> Estimate:
        return mean(self.count("corrections"), self.count("corrections_squared"), self.n, floor=0)

    @property
    def turns(self) -> Estimate:
        """User turns to resolution, over the sessions that have that figure."""
        return mean(self.count("turns"), self.count("turns_squared"), self.count("with_turns"), floor=0)

    @property
    def histogram(self) -> list[int]:
        """Sessions by their corrections, in the order of `BIN_LABELS`."""
        return [self.count(f"bin:{number}") for number in range(len(BIN_LABELS))]

    @property
    def failure_types(self) -> dict[str, int]:
        return self.family("failure")

    @property
    def origins(self) -> dict[str, int]:
        """Outcomes by `Origin`."""
        return self.family("origin")

    @property
    def judges(self) -> dict[int, int]:
        """Outcomes by the primary key of their `JudgeVersion`."""
        return {int(pk): n for pk, n in self.family("judge").items()}

    @property
    def pairs(self) -> dict[Pair, int]:
        named = ((map(int, name.split(":")), n) for name, n in self.family("pair").items())
        return {Pair(earlier, later, bool(was), bool(now)): n for (earlier, later, was, now), n in named}

    @property
    def scores(self) -> dict[str, Estimate]:
        """The mean of each imported scorer, by name. Its `n` counts scores, of which a session may have several."""
        return {
            name: mean(self._tally.get(f"score_sum:{name}", 0), self._tally.get(f"score_squared:{name}", 0), n)
            for name, n in sorted(self.family("scores").items())
        }

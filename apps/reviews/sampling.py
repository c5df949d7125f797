"""The arithmetic of drawing sessions, and of the rate that their labels give. It needs no database."""

import math
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

from msgspec import Struct

DRAWS = 2_000
FEWEST_LABELS = 10
FEWEST_IN_A_STRATUM = 3
SMALL_SHARE = 0.1
"""A stratum with less of the sessions than this may go without labels. The interval allows it any rate."""


class Stratum(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    UNJUDGED = "unjudged"

    @classmethod
    def of(cls, verdict: bool | None) -> Stratum:
        return cls.UNJUDGED if verdict is None else cls.SUCCESS if verdict else cls.FAILURE


class Observation(NamedTuple):
    stratum: Stratum
    """By the verdict that counts now, whatever it was at the draw."""

    is_success: bool
    chance: float


class Share(Struct, frozen=True):
    """From 0 to 1, with a 95% interval."""

    value: float
    low: float
    high: float


class _Part(NamedTuple):
    stratum: Stratum
    sessions: int
    rate: float
    worth: float
    """How many labels of equal weight would say as much (Kish)."""


def choose_stratum(left: Mapping[Stratum, int], random: Random) -> tuple[Stratum, dict[Stratum, float]]:
    """Also returns each session's chance, by stratum. Square roots give a rare verdict more than its share."""
    weights = {stratum: math.sqrt(size) for stratum, size in left.items()}
    total = sum(weights.values())
    # A stratum that is used up must still raise the chances of its labels, as if one session were left.
    return choose(weights, random), {stratum: 1 / (total * (weight or 1)) for stratum, weight in weights.items()}


def choose[T](weights: Mapping[T, float], random: Random) -> T:
    return random.choices(list(weights), list(weights.values()))[0]


def either(chance: Any, other: float) -> Any:
    """The chance of being found by one of two draws. The first may be a database expression."""
    return chance * (1 - other) + other


class Sample:
    """Labels, with the number of sessions in each stratum that they stand for."""

    def __init__(self, sizes: Mapping[Stratum, int], observations: Iterable[Observation]) -> None:
        found: dict[Stratum, list[Observation]] = {stratum: [] for stratum, size in sizes.items() if size}
        self.observations = [observation for observation in observations if observation.stratum in found]
        for observation in self.observations:
            found[observation.stratum].append(observation)
        self._parts = [_part(stratum, sizes[stratum], its) for stratum, its in found.items()]
        self._judged = [part for part in self._parts if part.stratum != Stratum.UNJUDGED]

    @property
    def success(self) -> Share | None:
        """None, here and below, with too few labels."""
        return _combined(self._parts) if len(self.observations) >= FEWEST_LABELS else None

    @property
    def agreement(self) -> Share | None:
        if sum(observation.stratum != Stratum.UNJUDGED for observation in self.observations) < FEWEST_LABELS:
            return None
        return _combined([p._replace(rate=1 - p.rate) if p.stratum == Stratum.FAILURE else p for p in self._judged])

    @property
    def table(self) -> dict[tuple[bool, bool], float]:
        """Labels against verdicts, as a simple random sample of the same precision would have them."""
        total = sum(part.sessions for part in self._judged)
        worth = 1 / sum((part.sessions / total) ** 2 / max(part.worth, 1) for part in self._judged)
        return {
            (label, part.stratum == Stratum.SUCCESS): worth * part.sessions / total * share
            for part in self._judged
            for label, share in ((True, part.rate), (False, 1 - part.rate))
        }

    @property
    def most_sessions_reached(self) -> float:
        """An upper bound on the number of sessions that the draws could have found (Horvitz-Thompson)."""
        weights = [1 / observation.chance for observation in self.observations]
        return sum(weights) + 2 * math.hypot(*weights)


def _part(stratum: Stratum, sessions: int, observations: Sequence[Observation]) -> _Part:
    if not observations:
        return _Part(stratum, sessions, {Stratum.SUCCESS: 1, Stratum.FAILURE: 0}.get(stratum, 0.5), 0)
    total = sum(1 / observation.chance for observation in observations)
    successes = sum(1 / observation.chance for observation in observations if observation.is_success)
    squares = sum(observation.chance**-2 for observation in observations)
    return _Part(stratum, sessions, successes / total, round(total**2 / squares, 6))


def _combined(parts: Sequence[_Part]) -> Share | None:
    total = sum(part.sessions for part in parts)
    if any(part.sessions >= SMALL_SHARE * total and part.worth < FEWEST_IN_A_STRATUM for part in parts):
        return None
    value = sum(part.sessions * part.rate for part in parts) / total
    # As everywhere on the dashboard, the sessions are themselves a sample of what the agent does.
    spread = math.sqrt(sum(part.sessions * (part.rate - value) ** 2 for part in parts)) / total
    draws = [spread * deviation for deviation in _normal_draws()]
    for part in parts:
        share, rates = part.sessions / total, _beta_draws(part.stratum, part.rate, part.worth)
        draws = [draw + share * rate for draw, rate in zip(draws, rates, strict=True)]
    low, high = middle(draws, value)
    return Share(value, max(0, low), min(1, high))


def middle(draws: Iterable[float], value: float) -> tuple[float, float]:
    """The ends of the middle 95%, stretched to hold the value."""
    ordered = sorted(draws)
    tail = len(ordered) // 40
    return min(value, ordered[tail]), max(value, ordered[-tail - 1])


# Seeded, so that a reload shows the same interval, and kept, since they change only with the labels.
@lru_cache(maxsize=64)
def _beta_draws(stratum: Stratum, rate: float, worth: float) -> list[float]:
    beta = Random(stratum).betavariate
    return [beta(rate * worth + 0.5, (1 - rate) * worth + 0.5) for _ in range(DRAWS)]


@lru_cache(maxsize=1)
def _normal_draws() -> list[float]:
    normal = Random(0).gauss
    return [normal() for _ in range(DRAWS)]

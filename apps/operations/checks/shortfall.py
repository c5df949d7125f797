"""Whether success has dropped, from daily counts alone. docs/alerts.md gives the statistics."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

SPANS = (0, 1, 2, 3, 6)
"""A window is today and this many days before it."""

NEAR_DAYS = 7
FAR_DAYS = 28
LASTING_DAYS = 14
LOOKBACK_DAYS = FAR_DAYS + max(SPANS) + LASTING_DAYS + 1
LEAST_DROP = 0.03
LEAST_SESSIONS = 30
Z_ALARM = 3.8
Z_NEAR = 2.5
Z_MORE_TODAY = 0.7
"""Today alone is a fresh sample every day, and so has the most chances of a false alarm."""

Z_MORE_NEAR = 0.4
"""The week before is enough by itself, since an improvement may have left the four weeks' rate behind."""

CHANCE_ALLOWANCE = 1.6
"""Days differ in truth only as far as they differ by clearly more than chance."""


class Count(NamedTuple):
    n: float
    successes: float
    missing: float = 0
    """Sessions that would usually have an outcome by now, and have none."""


Strata = Mapping[Hashable, Count]
"""Sessions are compared only with others under the same key."""


class Gap(NamedTuple):
    n: float
    observed: float
    expected: float
    doubt: float
    """How much of the gap the missing outcomes could close."""

    variance: float

    @property
    def size(self) -> float:
        return self.expected - self.observed


class Drop(Struct):
    first_day: int
    found_day: int
    n: int
    observed: float
    expected: float
    last_day: int | None = None
    """The last day before it recovered."""


class Traffic:
    """The days before today. Earlier drops must not be found again, nor make the usual rate look lower than it is."""

    def __init__(self, days: Mapping[int, Strata], today: int, earlier: Iterable[Drop] = ()) -> None:
        self.today = today
        self._days = {day: strata for day, strata in days.items() if day < today}
        for drop in earlier:
            # Until it recovers, the lower rate is the usual one.
            first, last = (0, drop.found_day) if drop.last_day is None else (drop.first_day, drop.last_day)
            self._days = {day: strata for day, strata in self._days.items() if not first <= day <= last}
        self._sums: dict[tuple[int, int], Strata] = {}

    def find_drop(self, so_far: Strata) -> Drop | None:
        """`so_far` has today's counts."""
        latest = self._window(1, so_far)
        found = []
        for span in SPANS:
            first = self.today - span
            near = self._sum(first - NEAR_DAYS, first)
            # A drop that is over, or whose sessions are old, is history and not news.
            if not (still := compare(latest, near)) or still.size < LEAST_DROP:
                continue
            window = self._window(span, so_far)
            if (z := self._z(gap := compare(window, near))) >= Z_NEAR:
                assert gap
                z = max(z - Z_MORE_NEAR, self._z(compare(window, self._sum(first - FAR_DAYS, first))))
                found.append((z if span else z - Z_MORE_TODAY, first, gap))
        z, first, gap = max(found, default=(0, 0, None))
        return Drop(first, self.today, round(gap.n), gap.observed, gap.expected) if gap and z >= Z_ALARM else None

    def recovered_since(self, drop: Drop, so_far: Strata) -> int | None:
        """The first day of a window that is back at the rate before the drop. It is no shorter than the drop's own."""
        span = max(2, drop.found_day - drop.first_day)
        if self.today - span <= drop.found_day:
            return None
        gap = compare(self._window(span, so_far), self._sum(drop.first_day - FAR_DAYS, drop.first_day))
        back = gap and gap.size < max(LEAST_DROP / 2, (drop.expected - drop.observed) / 5)
        return self.today - span if back else None

    def _z(self, gap: Gap | None) -> float:
        if gap is None or gap.size - gap.doubt < LEAST_DROP:
            return 0
        return (gap.size - gap.doubt - 0.5 / gap.n) / math.sqrt(gap.variance + self._wobble)

    @cached_property
    def _wobble(self) -> float:
        """The variance of a day's true rate. With heavy traffic, it is far more than that of chance."""
        days = [self._days[day] for day in sorted(self._days) if day >= self.today - FAR_DAYS]
        steps = filter(None, (compare(later, earlier) for earlier, later in pairwise(days)))
        # The two largest steps may be a real change, or the way into and out of one. A step has twice a
        # day's variance; not halving it makes up for those two, and for how rough the estimate is.
        excess = sorted(step.size**2 - CHANCE_ALLOWANCE * step.variance for step in steps)[:-2]
        return max(0, sum(excess) / len(excess)) if excess else 0

    def _window(self, span: int, so_far: Strata) -> Strata:
        return _total([self._sum(self.today - span, self.today), so_far])

    def _sum(self, first: int, after: int) -> Strata:
        if (first, after) not in self._sums:
            self._sums[first, after] = _total([self._days.get(day, {}) for day in range(first, after)])
        return self._sums[first, after]


def compare(now: Strata, before: Strata) -> Gap | None:
    """With Mantel-Haenszel weights. None with too few comparable sessions on either side."""
    n = n_before = weights = observed = expected = doubt = variance = 0.0
    for key, new in now.items():
        if old := before.get(key):
            weight = new.n * old.n / (new.n + old.n)
            rate, usual = new.successes / new.n, old.successes / old.n
            # Halfway between the two rates: near 100%, the usual rate alone makes a few failures look impossible.
            middle = ((new.successes + 0.5) / (new.n + 1) + (old.successes + 0.5) / (old.n + 1)) / 2
            n, n_before, weights = n + new.n, n_before + old.n, weights + weight
            observed += weight * rate
            expected += weight * usual
            doubt += weight * (1 - rate) * new.missing / (new.n + new.missing)
            variance += weight * middle * (1 - middle)
    if min(n, n_before) < LEAST_SESSIONS:
        return None
    return Gap(n, observed / weights, expected / weights, doubt / weights, variance / weights**2)


def _total(parts: Sequence[Strata]) -> Strata:
    total: dict[Hashable, Count] = {}
    for part in parts:
        for key, count in part.items():
            had = total.get(key)
            total[key] = Count(had[0] + count[0], had[1] + count[1], had[2] + count[2]) if had else count
    return total


class Course(NamedTuple):
    ending: str | None
    """How the open drop ended: `recovered`, `deepened` or `lasting`."""

    new: Drop | None


class Detector:
    """One day's checks. `closed` and `open` are the drops found so far; one that recovers gets its `last_day`."""

    def __init__(self, days: Mapping[int, Strata], today: int, closed: Sequence[Drop], open: Drop | None) -> None:
        self._open = open
        self._before = Traffic(days, today, closed)
        self._since = Traffic(days, today, [*closed, open]) if open else self._before

    def check(self, so_far: Strata) -> Course:
        new = self._since.find_drop(so_far)
        if self._open is None:
            return Course(None, new)
        if since := self._before.recovered_since(self._open, so_far):
            self._open.last_day = since - 1
            return Course("recovered", None)
        if new:
            # A fall from a brief recovery, back to the same low, is the same incident.
            deeper = new.observed < self._open.observed - LEAST_DROP
            return Course("deepened", new) if deeper else Course(None, None)
        return Course("lasting" if self._since.today - self._open.found_day > LASTING_DAYS else None, None)

"""Estimates with 95% intervals. A value that is not known is None, never zero."""

import math
from collections.abc import Sequence

from msgspec import Struct

Z = 1.959963984540054
MIN_FOR_CLEAR_CHANGE = 10

_EXACT_T = {1: 12.706, 2: 4.303, 3: 3.182}


class Estimate(Struct, frozen=True):
    """A rate from 0 to 1, or a mean, over `n` sessions."""

    value: float | None
    low: float | None
    high: float | None
    n: int
    total: float
    """The count or sum behind it: 41 in "41 of 50"."""


class Change(Struct, frozen=True):
    """A difference between two estimates, in their unit."""

    value: float
    low: float | None
    high: float | None
    is_clear: bool
    """The interval leaves out zero."""


def rate(count: float, n: float) -> Estimate:
    """With Wilson's interval."""
    if not n:
        return Estimate(None, None, None, 0, 0)
    centre = (count + Z * Z / 2) / (n + Z * Z)
    margin = Z * math.sqrt(count * (n - count) / n + Z * Z / 4) / (n + Z * Z)
    low, high = (centre - margin if count else 0.0), (centre + margin if count < n else 1.0)
    return Estimate(count / n, low, high, int(n), count)


def mean(total: float, squares: float, n: float, *, floor: float = -math.inf) -> Estimate:
    """With Student's interval, which needs two values."""
    if n < 2:
        return Estimate(total if n else None, None, None, int(n), total)
    value = total / n
    margin = _student(int(n) - 1) * math.sqrt(max(0.0, squares - total * value) / (n - 1) / n)
    return Estimate(value, max(floor, value - margin), value + margin, int(n), total)


def change(now: Estimate, before: Estimate) -> Change | None:
    """The two intervals combined by squaring and adding; for rates, that is Newcombe's method."""
    if now.value is None or before.value is None:
        return None
    value = now.value - before.value
    if now.low is None or now.high is None or before.low is None or before.high is None:
        return Change(value, None, None, False)
    low = value - math.hypot(now.value - now.low, before.high - before.value)
    high = value + math.hypot(now.high - now.value, before.value - before.low)
    return Change(value, low, high, min(now.n, before.n) >= MIN_FOR_CLEAR_CHANGE and not low <= 0 <= high)


def discovery_threshold(p_values: Sequence[float], *, false_share: float = 0.05) -> float:
    """Benjamini-Hochberg: the p-values up to this one are discoveries."""
    ranked = enumerate(sorted(p_values), 1)
    return max((p for rank, p in ranked if p <= false_share * rank / len(p_values)), default=-1.0)


def _student(freedom: int) -> float:
    """The 97.5% quantile, by the Cornish-Fisher expansion."""
    return _EXACT_T.get(freedom) or Z + 2.3723 / freedom + 2.8225 / freedom**2 + 2.5558 / freedom**3

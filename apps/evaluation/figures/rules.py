"""What each learning is associated with."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from apps.conversations.models import Learning
from apps.core import bulk
from apps.evaluation.figures.lift import Terms, TermsByRule, Uses
from apps.evaluation.figures.statistics import Change, Estimate, discovery_threshold, rate
from apps.evaluation.figures.tally import Figures

MIN_SESSIONS = 20
"""A rule has a lift once it can be compared on this many sessions with it, and as many without."""

RARE_SESSIONS = 200
RARE_SHARE = 0.002
"""A rule below both has a lift only if that is clear. Otherwise the luck of rare rules fills both ends of the list."""


class Rule(Struct, frozen=True):
    pk: int
    """Of the `Learning`."""

    kind: str
    learning_id: str
    title: str
    cited: int
    """Sessions that cited it. A session may have both cited and retrieved it."""

    retrieved: int
    success_with: Estimate
    success_without: Estimate
    """Over all other sessions, whatever their day, source and version."""

    lift: Change | None
    """Like against like; None with too few sessions. `is_clear` allows for the number of rules examined."""

    @property
    def successes(self) -> int:
        return int(self.success_with.total)

    @property
    def failures(self) -> int:
        return self.success_with.n - self.successes


class NetRule(NamedTuple):
    pk: int
    kind: str
    learning_id: str
    title: str
    successes: int
    failures: int


def lifts(terms: dict[int, Terms], n: int) -> dict[int, Change]:
    """Of the rules that have enough of the `n` sessions."""
    sizes = {pk: min(own.compared_with, own.compared_without) for pk, own in terms.items()}
    p_values = {pk: own.p_value for pk, own in terms.items() if sizes[pk] >= MIN_SESSIONS}
    threshold, found = discovery_threshold(list(p_values.values())), {}
    for pk, p_value in p_values.items():
        value, low, high = terms[pk].lift
        is_clear = p_value <= threshold and not low <= 0 <= high
        if is_clear or sizes[pk] >= min(RARE_SESSIONS, RARE_SHARE * n):
            found[pk] = Change(value, low, high, is_clear)
    return found


def describe_rules(rows: TermsByRule, everything: Figures) -> list[Rule]:
    """Best lift first, then those without a lift, most used first."""
    terms = {pk: Terms._make(row) for pk, row in rows.items()}
    n, successes = everything.n, everything.count("successes")
    found, rules = lifts(terms, n), []
    for pk, names in _names(terms).items():
        own = terms[pk]
        rates = rate(own.successes, own.n), rate(successes - own.successes, n - own.n)
        rules.append(Rule(pk, *names, int(own.cited), int(own.retrieved), *rates, found.get(pk)))
    return sorted(rules, key=lambda rule: (-rule.lift.value if rule.lift else 2, -rule.success_with.n, rule.pk))


def best_by_net(parts: Iterable[Uses | TermsByRule], limit: int) -> list[NetRule]:
    """Those with the most successes less failures, then with the most sessions."""
    n: defaultdict[int, float] = defaultdict(int)
    successes: defaultdict[int, float] = defaultdict(int)
    for part in parts:
        for pk, row in part.items():
            n[pk] += row[0]
            successes[pk] += row[1]
    best = heapq.nlargest(limit, n, key=lambda pk: (2 * successes[pk] - n[pk], n[pk], -pk))
    names = _names(best)
    return [NetRule(pk, *names[pk], int(successes[pk]), int(n[pk] - successes[pk])) for pk in best if pk in names]


def _names(pks: Iterable[int]) -> dict[int, tuple[str, str, str]]:
    rows = bulk.lookup(Learning, ("id", "kind", "learning_id", "title"), by=("id",), keys=[(pk,) for pk in pks])
    return {pk: (kind, learning_id, title) for pk, kind, learning_id, title in rows}

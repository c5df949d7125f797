"""What each learning is associated with."""

from collections.abc import Collection

from msgspec import Struct

from apps.conversations.models import Learning
from apps.core import bulk
from apps.evaluation.figures.lift import Terms, TermsByRule
from apps.evaluation.figures.statistics import Change, Estimate, discovery_threshold, rate
from apps.evaluation.figures.tally import Figures

MIN_SESSIONS = 20
"""A rule has a lift once it can be compared on this many sessions with it, and as many without."""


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

    @property
    def net(self) -> int:
        return self.successes - self.failures


def describe_rules(rows: TermsByRule, everything: Figures, *, only: Collection[int] | None = None) -> list[Rule]:
    """Best lift first, then those without a lift, most used first."""
    terms = {pk: Terms._make(row) for pk, row in rows.items()}
    p_values = {pk: t.p_value for pk, t in terms.items() if min(t.compared_with, t.compared_without) >= MIN_SESSIONS}
    threshold = discovery_threshold(list(p_values.values()))
    keys = [(pk,) for pk in (terms if only is None else only)]
    n, successes = everything.n, everything.count("successes")
    rules = []
    for pk, *names in bulk.lookup(Learning, ("id", "kind", "learning_id", "title"), by=("id",), keys=keys):
        own, lift = terms[pk], None
        if pk in p_values:
            value, low, high = own.lift
            lift = Change(value, low, high, p_values[pk] <= threshold and not low <= 0 <= high)
        rates = rate(own.successes, own.n), rate(successes - own.successes, n - own.n)
        kind, learning_id, title = names
        rules.append(Rule(pk, kind, learning_id, title, int(own.cited), int(own.retrieved), *rates, lift))
    return sorted(rules, key=lambda rule: (-rule.lift.value if rule.lift else 2, -rule.success_with.n, rule.pk))

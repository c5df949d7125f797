import math
from statistics import NormalDist

from apps.core.times import DAY, day_of
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import Z
from apps.operations.checks.finding import Finding, Findings
from apps.operations.wording import quoted
from apps.projects.models import Project

WINDOW_DAYS = 28
IN_USE_DAYS = 7
LEAST_HARM = 0.03
FALSE_CHANCE = 0.001
"""For all the rules at one check. The dashboard's 5% would be met by chance again and again in a year of checks."""


def harmful_rules(project: Project, now: float) -> Findings:
    end = (day_of(now) + 1) * DAY
    overview = Overview(Scope(project, end - WINDOW_DAYS * DAY, end))
    measured = [(rule, rule.lift) for rule in overview.rules if rule.lift]
    found: Findings = {}
    for rule, lift in measured:
        if lift.high is None or lift.high >= 0 or max(overview.rule_series(rule.pk)) < end - IN_USE_DAYS * DAY:
            continue
        found[rule.pk] = None
        # A few sessions that nearly all failed have a narrow interval, so the error is no less than chance alone gives.
        spread = (rate := overview.figures.success.value or 0) * (1 - rate)
        by_chance = math.sqrt(spread / rule.success_with.n + spread / rule.success_without.n)
        chance = NormalDist().cdf(lift.value / max(by_chance, (lift.high - lift.value) / Z))
        if lift.is_clear and lift.value <= -LEAST_HARM and chance <= FALSE_CHANCE / len(measured):
            found[rule.pk] = Finding(
                f"The rule {quoted(rule.title or rule.learning_id)} looks harmful",
                f"In the last four weeks, success was {-lift.value * 100:.0f} points lower in the "
                f"{rule.success_with.n:,} sessions that used it than in similar sessions that did not. "
                "This is an association, not proof.",
                {"learning_id": rule.learning_id, "lift": lift.value, "low": lift.low, "high": lift.high},
            )
    return found

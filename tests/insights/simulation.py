"""Made-up traffic with known effects, counted by the product's own code without a database.

`test_simulation.py` shows that these counts give what the same sessions give through the database.
"""

from collections import Counter, defaultdict
from random import Random
from typing import NamedTuple

from apps.core.times import DAY
from apps.evaluation.figures import tally
from apps.evaluation.figures.counting import _one_session
from apps.evaluation.figures.days import Cell, Day
from apps.evaluation.figures.lift import Terms, sum_terms
from apps.evaluation.figures.rules import lifts
from apps.insights.moved.sides import Side
from apps.insights.moved.split import split
from tests.evaluation.data import MONDAY

FIRST_DAY = MONDAY // DAY
HARMFUL, HELPFUL, HARD_SOURCE, HARD_DAYS, HARD_VERSION, EVERYWHERE, HARD_REQUESTS = range(1, 8)
SOURCES = {"web": 0.78, "app": 0.72, "voice": 0.66, "email": 0.45}


class Made(NamedTuple):
    day: int
    source: str
    version: str
    success: bool
    rules: tuple = ()
    judge: int | None = None


def rule_traffic(seed, sessions, rules, *, days=30, helped=500, long_tail=True, hard_requests=False):
    """All rules but `HARMFUL` (10 points off, on a third) and `HELPFUL` (15 points on) have no effect.

    The others are on 0.5% to 10% of the sessions; with `long_tail`, from 0.02%.
    """
    dice, used = Random(seed), [[EVERYWHERE] for _ in range(sessions)]
    sizes = {HARMFUL: sessions // 3, HELPFUL: helped}
    for rule in range(HARD_REQUESTS + 1, rules + 2):
        sizes[rule] = round(sessions * 0.1 * (0.002 if long_tail else 0.05) ** dice.random())
    for rule, size in sizes.items():
        for number in dice.sample(range(sessions), size):
            used[number].append(rule)
    for number, source in enumerate(dice.choices(list(SOURCES), [4, 3, 1, 2], k=sessions)):
        day, own = number * days // sessions, used[number]
        outage, version = day % 10 == 3, "beta" if dice.random() < 0.1 else f"v{2 * day // days}"
        hard = hard_requests and dice.random() < 0.1
        chance = SOURCES[source] - 0.15 * outage - 0.15 * (version == "beta") - 0.2 * hard
        chance += 0.15 * (HELPFUL in own) - 0.1 * (HARMFUL in own)
        served = {HARD_SOURCE: source == "email", HARD_DAYS: outage, HARD_VERSION: version == "beta"}
        own += [rule for rule, there in (served | {HARD_REQUESTS: hard}).items() if there and dice.random() < 0.6]
        yield Made(FIRST_DAY + day, source, version, dice.random() < chance, tuple(own))


def counted(sessions):
    """A `Day` for each day, as its rollup would hold it."""
    kinds, uses = Counter(), defaultdict(lambda: (Counter(), Counter()))
    for day, source, version, success, rules, judge in sessions:
        kinds[day, source, version, success, judge] += 1
        uses[day, source, version][success].update(rules)
    cells = defaultdict(dict)
    for (day, source, version, success, judge), n in kinds.items():
        lost, won = uses[day, source, version]
        of_rules = {rule: (total, won[rule], total, 0) for rule, total in (lost + won).items()}
        counts, _ = cells[day].setdefault(Cell(source, version, False), ({}, of_rules))
        origin, failure = "judge" if judge else "reported", "" if success else "wrong_tool"
        tally.add(counts, _one_session("done", "", not judge, origin, judge, failure, False, 0), n)
    days = {day: Day() for day in sorted(cells)}
    for number, day in days.items():
        day.add(cells[number])
    return days


def rule_lifts(sessions):
    """By rule, best first."""
    sums = sum_terms(terms for day in counted(sessions).values() for terms in day.terms(list(day.tallies)))
    found = lifts({rule: Terms._make(row) for rule, row in sums.items()}, len(sessions))
    return dict(sorted(found.items(), key=lambda each: -each[1].value))


def two_weeks(seed, per_day, *, shift=False, regression=0.0, edit=None, rejudged=0, only_failures=False):
    """The sessions of each week, and the verdicts that judging some of the first week's again replaced.

    `shift` takes e-mail, the hard source, from 20% to 60% of the traffic. `edit` is the day, from 7, at which a judge
    takes over that fails one in seven of the sessions that the first would pass.
    """
    dice, weeks, pairs = Random(seed), ([], []), []
    for number in range(14 * per_day):
        day = number / per_day
        later = day >= 7
        [source] = dice.choices(list(SOURCES), [4, 3, 1, 12 if shift and later else 2])
        judge = 2 if edit and day >= edit else 1
        success = dice.random() < SOURCES[source] - regression * later and (judge == 1 or dice.random() > 1 / 7)
        weeks[later].append(Made(FIRST_DAY + int(day), source, "v1", success, judge=judge))
    outdated = [(week, place) for week in weeks for place, made in enumerate(week) if made.judge == 1]
    chosen = [(week, place) for week, place in outdated if not (only_failures and week[place].success)]
    for week, place in dice.sample(chosen, rejudged):
        old = week[place]
        week[place] = new = old._replace(judge=2, success=old.success and dice.random() > 1 / 7)
        pairs.append((old.day, old.source, tally.Pair(1, 2, old.success, new.success)))
    return weeks, pairs


def split_of(weeks, pairs):
    sides = [counted(week) for week in weeks]
    days = sides[0] | sides[1]
    for day, source, pair in pairs:
        tally.add(days[day].tallies[Cell(source, "v1", False)], {pair.name: 1})
    return split(*(Side((n, *cell) for n, day in side.items() for cell in day.tallies.items()) for side in sides))

"""Made-up traffic, checked by the product's detector as often as the product checks."""

from random import Random

from apps.core.times import DAY
from apps.operations.checks.shortfall import FAR_DAYS, LOOKBACK_DAYS, Count, Detector
from apps.operations.watching import FIGURES_SECONDS

CHECKS_A_DAY = DAY // FIGURES_SECONDS
SOURCES = {"web": (0.5, 0.04), "app": (0.3, 0.0), "mail": (0.2, -0.10)}
"""Each one's share of the traffic, and what it adds to the chance of success."""


def alerts(seed, rate, *, days, per_day=500, wobble=0.0, sources=lambda day: SOURCES):
    """The times, in days, at which an incident opens. `rate` is a function of that time.

    `wobble` is the standard deviation of a day's true rate.
    """
    random, history, closed, open_drop = Random(seed), {}, [], None
    for day in range(days):
        history.pop(day - LOOKBACK_DAYS - 1, None)
        detector, today = Detector(history, day, closed, open_drop), {}
        mood, owed = random.gauss(0, wobble), dict.fromkeys(SOURCES, 0.0)
        for check in range(CHECKS_A_DAY):
            for name, (share, ease) in sources(day).items():
                n, owed[name] = divmod(owed[name] + per_day * share / CHECKS_A_DAY, 1)
                chance = rate(day + check / CHECKS_A_DAY) + ease + mood
                won, had = sum(random.random() < chance for _ in range(int(n))), today.get(name, Count(0, 0))
                if n:
                    today[name] = Count(had.n + n, had.successes + won)
            ending, new = detector.check(today)
            if ending:
                closed, open_drop = [*closed, open_drop], None
            if new:
                open_drop = new
                yield day + (check + 1) / CHECKS_A_DAY
            if ending or new:
                detector = Detector(history, day, closed, open_drop)
        history[day] = today


def delays(seed, rate, *, days_after, lasts=float("inf"), size=0.10, **options):
    """Days from a drop, which begins at a random hour after five steady weeks, to each alert."""
    start = FAR_DAYS + 7 + Random(-seed - 1).randrange(CHECKS_A_DAY) / CHECKS_A_DAY
    found = alerts(
        seed, lambda at: rate - size * (0 <= at - start < lasts), days=int(start) + 1 + days_after, **options
    )
    return [at - start for at in found if at > start]

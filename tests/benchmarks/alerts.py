"""False alerts and time to detection of the drop detector: `python -m tests.benchmarks.alerts [YEARS [DROPS]]`."""

import os
import sys
from collections import Counter
from statistics import median

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from tests.operations.simulation import alerts, delays  # noqa: E402

RATES = (0.5, 0.7, 0.85)


def steady(rate, seeds, **options):
    counts = Counter(len(list(alerts(seed, lambda at: rate, days=365, **options))) for seed in seeds)
    print(f"{rate:.0%} {options or ''}: years by their false alerts {dict(sorted(counts.items()))}", flush=True)


def dropping(rate, seeds):
    hours = sorted(24 * (delays(seed, rate, days_after=7) or [float("inf")])[0] for seed in seeds)
    within = {limit: sum(hour <= limit + 1e-6 for hour in hours) for limit in (24, 48, 72)}
    print(f"{rate:.0%}: of {len(hours)} drops, caught within hours {within}", end="; ")
    print(f"median {median(hours):.0f} h, slowest {hours[-1]:.0f} h", flush=True)


def repeating(rate, seeds, lasts):
    counts = Counter(len(delays(seed, rate, days_after=40, lasts=lasts)) for seed in seeds)
    print(f"{rate:.0%}, lasting {lasts} days: drops by their alerts {dict(sorted(counts.items()))}", flush=True)


def main(years=100, drops=300):
    for number, rate in enumerate(RATES, 1):
        first = 100_000 * number
        steady(rate, range(first, first + years))
        dropping(rate, range(first + 10_000, first + 10_000 + drops))
    for lasts in (3, 40):
        repeating(0.7, range(drops // 6), lasts)
    steady(0.95, range(years // 10), per_day=50)
    steady(0.7, range(years // 10), per_day=5_000, wobble=0.015)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""Seeded simulations of rule lift and of what moved the rate: `python -m tests.benchmarks.insights rules|moved`."""

import argparse
import os
from collections import Counter
from statistics import fmean

import django

SCENARIOS = {
    "nothing changes": {},
    "mix shift": {"shift": True},
    "rubric edit, nothing judged twice": {"edit": 7},
    "rubric edit in the middle of a day": {"edit": 7.5},
    "rubric edit, 300 judged again": {"edit": 7, "rejudged": 300},
    "rubric edit, 300 failures judged again": {"edit": 7, "rejudged": 300, "only_failures": True},
    "mix shift and rubric edit, 300 judged again": {"shift": True, "edit": 7, "rejudged": 300},
    "regression": {"regression": 0.1},
    "regression and mix shift": {"regression": 0.1, "shift": True},
    "all three, 300 judged again": {"regression": 0.1, "shift": True, "edit": 7, "rejudged": 300},
}


def rules(seeds):
    from tests.insights import simulation as made

    decoys = ("HARD_SOURCE", "HARD_DAYS", "HARD_VERSION", "EVERYWHERE", "HARD_REQUESTS")
    for name, options, runs in (
        ("rules on 0.5% to 10% of the sessions", {"long_tail": False}, seeds),
        ("rules on 0.02% to 10% of the sessions", {}, seeds),
        ("a rule served on hard requests within every source", {"hard_requests": True}, min(seeds, 3)),
    ):
        seen = Counter()
        for seed in range(runs):
            found = made.rule_lifts(list(made.rule_traffic(seed, 100_000, 200, **options)))
            order, flagged = list(found), {rule for rule, lift in found.items() if lift.is_clear}
            seen["harmful is worst"] += (worst := order[-1] == made.HARMFUL)
            seen["helpful is best"] += (best := order[0] == made.HELPFUL)
            seen["both"] += worst and best
            seen["both flagged"] += flagged >= {made.HARMFUL, made.HELPFUL}
            seen.update({f"{decoy} flagged": int(getattr(made, decoy) in flagged) for decoy in decoys})
            seen["other rules flagged, in all"] += sum(rule > made.HARD_REQUESTS for rule in flagged)
        print(f"{name}, of {runs} seeds:", *(f"  {what}: {n}" for what, n in seen.items()), sep="\n", flush=True)


def moved(seeds):
    from tests.insights.simulation import split_of, two_weeks

    print(f"Two weeks of 500 sessions a day, {seeds} seeds. Percent of runs; the parts are means, in points.")
    print(f"{'':45}  blamed credited  covered  no answer    mix  agent  judge")
    for name, options in SCENARIOS.items():
        splits = [split_of(*two_weeks(seed, 500, **options)) for seed in range(seeds)]
        told = [each for each in splits if each.agent]
        # The agent's part is on the later judge's scale.
        truth = -options.get("regression", 0) * (6 / 7 if "edit" in options else 1)
        counts = (
            sum(each.agent.is_clear and each.agent.value < 0 for each in told),
            sum(each.agent.is_clear and each.agent.value > 0 for each in told),
            sum(each.agent.low <= truth <= each.agent.high for each in told),
            seeds - len(told),
        )
        parts = (fmean(getattr(each, part).value for each in told) for part in ("mix", "agent", "judge") if told)
        shares = (f"{100 * n / seeds:8.1f}" for n in counts)
        print(f"{name:45}", *shares, " ", *(f"{100 * value:6.1f}" for value in parts), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["rules", "moved"])
    parser.add_argument("--seeds", type=int, help="By default 20 for rules, and 500 for moved.")
    options = parser.parse_args()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    if options.what == "rules":
        rules(options.seeds or 20)
    else:
        moved(options.seeds or 500)


if __name__ == "__main__":
    main()

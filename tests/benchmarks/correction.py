"""How often the corrected interval covers the true rate, under a judge that is 12 points too generous.

python -m tests.benchmarks.correction [RUNS]            the queue's arithmetic, in several settings
python -m tests.benchmarks.correction RUNS --database   the queue itself, on a scratch database, with timings
"""

import os
import sys
import time
from random import Random
from tempfile import TemporaryDirectory

from tests.reviews.simulation import coverage_and_width, made_up, simulate

SETTINGS = {
    "true rate 70%, 100 labels": ([(5_000, 0.7, 100)], True),
    "true rate 50%, 100 labels": ([(5_000, 0.5, 100)], True),
    "true rate 30%, 100 labels": ([(5_000, 0.3, 100)], True),
    "true rate 85%, 100 labels": ([(5_000, 0.85, 100)], True),
    "true rate 70%, 30 labels": ([(5_000, 0.7, 30)], True),
    "traffic grows and worsens, 100 labels": ([(1_250, rate, 25) for rate in (0.85, 0.75, 0.6, 0.45)], True),
    "no verdicts, 100 labels": ([(5_000, 0.7, 100)], False),
}
SESSIONS = 5_000


def show(name, runs, coverage, width):
    print(f"{name}: covered in {coverage:.1%} of {runs} runs, mean width {100 * width:.1f} points", flush=True)


def through_the_database(runs):
    import django

    django.setup()
    from django.db import transaction

    from apps.core.commands import prepare_database
    from apps.core.times import DAY
    from apps.evaluation.figures.rollups import refresh_rollups
    from apps.evaluation.outcomes.reported import report_outcomes
    from apps.projects.services import create_project
    from tests.evaluation.data import MONDAY, store, turn
    from tests.reviews.support import findings, label

    prepare_database()
    project, sessions = create_project(name=f"Simulation {time.time()}"), made_up(Random(0), SESSIONS, 0.7)
    names = [f"{'good' if truth else 'bad'}-{number}" for number, (truth, _) in enumerate(sessions)]
    store(project, *(turn(name, MONDAY + number % 7 * DAY) for number, name in enumerate(names)))
    results = [{"session_id": name, "is_success": verdict} for name, (_, verdict) in zip(names, sessions, strict=True)]
    for start in range(0, SESSIONS, 1_000):
        report_outcomes(project.pk, results[start : start + 1_000])
    refresh_rollups(project.pk)

    truth, intervals, began = sum(truth for truth, _ in sessions) / SESSIONS, [], time.process_time()
    print(f"True rate {truth:.1%}, by the verdicts {findings(project).judged_success:.1%}")
    for run in range(1, runs + 1):
        with transaction.atomic():
            label(project, 100, random=Random(run))
            intervals.append(findings(project).success)
            transaction.set_rollback(True)
        if run % 25 == 0 or run == runs:
            show("through the database", run, *coverage_and_width(intervals, truth))
    print(f"{(time.process_time() - began) / runs * 10:.1f} ms of CPU to draw and answer one session")


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 1_000
    if "--database" in sys.argv:
        with TemporaryDirectory() as home:
            os.environ |= {"TURNLIGHT_HOME": home, "DJANGO_SETTINGS_MODULE": "config.settings"}
            through_the_database(runs)
    else:
        for name, (waves, judged) in SETTINGS.items():
            show(name, runs, *simulate(runs, waves, judged=judged))

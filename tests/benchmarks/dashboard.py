"""Times the portal's pages of figures, and the demo: `python -m tests.benchmarks.dashboard [SESSIONS ...]`.

Pages go through Django's whole stack in this process. The large projects are those of the overview benchmark: a month,
four sources and 200 learnings. Set DATABASE_URL for PostgreSQL, whose own CPU time is then only in the wall time.
"""

import os
import random
import statistics
import sys
import time
from argparse import Namespace

import django

from tests.benchmarks.overview import made_up_session


def timed(action, runs):
    times = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        action()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    wall, cpu = (statistics.median(column) * 1_000 for column in zip(*times, strict=True))
    return f"{wall:8.1f} ms wall{cpu:8.1f} ms CPU"


def large_project(count):
    from apps.evaluation.figures.rollups import refresh_rollups
    from apps.evaluation.outcomes.reported import report_outcomes
    from apps.projects.services import create_project
    from tests.evaluation.workload import load_turns, reported_results

    project, dice = create_project(name=f"{count} sessions"), random.Random(1)
    shape = Namespace(days=30, sources=4, learnings=200)
    for first in range(0, count, 1_000):
        sessions = [made_up_session(n, dice, shape, count) for n in range(first, min(count, first + 1_000))]
        load_turns(project, sessions)
        report_outcomes(project.pk, reported_results(sessions))
    refresh_rollups(project.pk)
    return project


def measure(client, project):
    from django.db import connection

    def get(url):
        assert client.get(url).status_code == 200

    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    size, learning = project.sessions.count(), project.learnings.first()
    source = project.sessions.values_list("source", flat=True).first()
    pages = ("?range=all", f"?range=all&source={source}", "learnings?range=all", f"learnings/{learning.pk}?range=all")
    for page in (*pages, "shadow-replies?range=all", "regenerate?range=all"):
        figures = timed(lambda page=page: get(f"/p/{project.slug}/{page}"), runs=7)
        print(f"{size:>9,} sessions  {page:<36}{figures}", flush=True)


def main():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.contrib.auth.models import User
    from django.test import Client
    from django.test.utils import setup_databases, teardown_databases

    from apps.portal.demo.services import ensure_demo

    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    try:
        client = Client(headers={"Host": "localhost"})
        client.force_login(User.objects.create_superuser("benchmark"))
        print(f"{'filling the demo':<56}{timed(ensure_demo, runs=1)}")
        measure(client, ensure_demo())
        for count in map(int, sys.argv[1:] or [100_000]):
            measure(client, large_project(count))
    finally:
        teardown_databases(databases, verbosity=0)


if __name__ == "__main__":
    main()

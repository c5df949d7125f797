"""Times what moved it and the themes on a month of sessions: `python -m tests.benchmarks.insights_speed [SESSIONS]`.

Sessions and verdicts are written straight to their tables. The judge changes before the last week, and one in twenty
of the earlier sessions has been judged again. Set DATABASE_URL for PostgreSQL.
"""

import argparse
import os
import random
import statistics
import time

import django

DAY = 86_400
DAYS = 30
END = 20_727 * DAY
KINDS = ["system_error", "wrong_answer", "wrong_tool", "missing_tool"]


def fill(project, count):
    from django.db import transaction

    from apps.conversations.days import mark_days_dirty
    from apps.conversations.models import Session
    from apps.core import bulk
    from apps.evaluation.models import JudgeVersion, Verdict

    dice = random.Random(1)
    old, new = (JudgeVersion.objects.create(project=project, number=n, fingerprint=n, created_at=0).pk for n in (1, 2))
    for first in range(1, count + 1, 50_000):
        sessions, verdicts = [], []
        for pk in range(first, min(count + 1, first + 50_000)):
            at = END - DAYS * DAY + (pk - 1) * DAYS * DAY / count
            sessions.append(
                {"id": pk, "project_id": project.pk, "judging": "done", "has_outcome": True, "draw": dice.random()}
                | {"source": f"source-{dice.randrange(4)}", "agent_version": f"v{2 * (pk - 1) // count}"}
                | dict.fromkeys(("user_id", "session_id", "user_hash", "session_hash"), pk)
                | dict.fromkeys(("started_at", "dated_at", "last_message_at", "active_at"), at)
                | dict.fromkeys(("revision", "message_count", "user_turns"), 1)
            )
            judges = [new] if at >= END - 7 * DAY else [old, new] if pk % 20 == 0 else [old]
            for judge in judges:
                kind = dice.choice(KINDS) if dice.random() < 0.28 else ""
                verdicts.append(
                    {"session_id": pk, "outcome_of_id": pk if judge == judges[-1] else None, "judge_id": judge}
                    | {"origin": "judge", "is_success": not kind, "failure_kind": kind, "is_escalated": False}
                    | {"failure_reason": kind and f"Reason {pk} " * 12, "revision": 1, "correction_messages": "[]"}
                    | dict.fromkeys(("corrections", "created_at"), 0)
                    | dict.fromkeys(("agent_version", "evaluation_name", "summary"), "")
                    | dict.fromkeys(("regular_vs_shadow", "visibility_snapshot"), "")
                )
        with transaction.atomic():
            for model, rows in ((Session, sessions), (Verdict, verdicts)):
                bulk.insert(model, list(rows[0]), [tuple(row.values()) for row in rows])
    mark_days_dirty(project.pk, range(END - DAYS * DAY, END, DAY))


def measure(count):
    from django.contrib.auth.models import User
    from django.db import connection
    from django.test import Client

    from apps.evaluation.figures.rollups import refresh_rollups
    from apps.insights.models import Grouper
    from apps.insights.themes.backlog import store_themes, ungrouped
    from apps.insights.themes.question import Named
    from apps.projects.services import create_project
    from tests.conftest import api_client

    fill(project := create_project(name="Big"), count)
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    refresh_rollups(project.pk)
    api, portal, grouper = api_client(project), Client(), Grouper(project=project)
    portal.force_login(User.objects.create_superuser("owner"))

    def report(name, action):
        times = []
        for _ in range(5):
            wall, cpu = time.perf_counter(), time.process_time()
            action()
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = (statistics.median(column) * 1_000 for column in zip(*times, strict=True))
        print(f"{count:>9,} sessions  {name:<42}{wall:8.1f} ms wall{cpu:8.1f} ms CPU", flush=True)

    def get(client, path, **query):
        def request():
            assert client.get(path, {"to": "2026-09-30"} | query).status_code == 200

        return request

    report("what moved it, two judges on each side", get(api, "/api/insights/what-moved", to="2026-09-23"))
    report("what moved it, a new judge", get(api, "/api/insights/what-moved"))
    report("its page, a new judge", get(portal, "/p/big/what-moved"))
    report("its page, two versions", get(portal, "/p/big/what-moved", compare="versions"))
    report("failures by type", get(api, "/api/insights/themes"))
    report("finding failures to group", lambda: ungrouped(grouper))
    while waiting := ungrouped(grouper):
        store_themes(project.pk, {failure: Named(f"Theme {failure.verdict % 12}") for failure in waiting})
    report("finding that none is left", lambda: ungrouped(grouper))
    report("themes", get(api, "/api/insights/themes"))
    report("the dashboard", get(portal, "/p/big/"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=int, nargs="?", default=1_000_000)
    count = parser.parse_args().sessions
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.test.utils import setup_databases, setup_test_environment, teardown_databases

    setup_test_environment()
    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    try:
        measure(count)
    finally:
        teardown_databases(databases, verbosity=0)


if __name__ == "__main__":
    main()

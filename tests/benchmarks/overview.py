"""Times the overview on a month of evaluated sessions: `python -m tests.benchmarks.overview [SESSIONS ...]`.

A session has three turns that each cite one of the learnings, and every tenth has a shadow verdict on each turn.
Requests go through Django's whole stack in this process. Before each one, 20 sessions all over the month get a new
outcome, so every figure is that of the first request after new verdicts. Set DATABASE_URL for PostgreSQL, whose own
CPU time is then only in the wall time.
"""

import argparse
import os
import random
import statistics
import time

import django

DAY = 86_400
END = 20_727 * DAY
SOURCE_SETS = [{"label": "two", "sources": ["source-0", "source-1"]}, {"label": "one", "sources": ["source-2"]}]


def made_up_session(number, dice, options, count):
    started = END - options.days * DAY + number * (options.days * DAY - 1_000) // count
    source, success = f"source-{dice.randrange(options.sources)}", dice.random() < 0.72
    shadow = {"judge_prompt_version": "v1.0.0", "regular_is_request_1": True, "is_significantly_better": False}
    turns = [
        {
            "turn_id": f"{number}-{place}",
            "created_at": started + 60 * place,
            "source": source,
            "input": "question " * 33,
            "output": "an answer " * 95,
            "citations": [{"kind": "agent_playbook", "learning_id": str(learning), "title": f"Learning {learning}"}],
            "shadow_verdicts": [] if number % 10 else [shadow | {"better_request": dice.choice(["1", "2", "tie"])}],
        }
        for place, learning in enumerate(dice.sample(range(options.learnings), 3))
    ]
    evaluation = {
        "is_success": success,
        "failure_type": None
        if success
        else dice.choice(["system_error", "wrong_answer", "wrong_tool", "missing_tool"]),
        "corrections": dice.choice([0, 0, 0, 1, 2] if success else range(8)),
        "turns_to_resolution": dice.randint(1, 3) if success else None,
        "is_escalated": dice.random() < 0.1,
    }
    labels = {"user_id": f"user-{dice.randrange(count // 5 + 1)}", "agent_version": f"v{2 * number // count}"}
    return {"session_id": f"session-{number:07}", **labels, "turns": turns, "evaluation": evaluation}


def measure(count, options):
    from django.db import connection

    from apps.evaluation.figures.overview import Overview
    from apps.evaluation.figures.rollups import refresh_rollups
    from apps.evaluation.figures.scope import Scope
    from apps.evaluation.outcomes.reported import report_outcomes
    from apps.projects.services import create_project
    from tests.conftest import api_client
    from tests.evaluation.workload import load_turns, reported_results

    project, dice = create_project(name=f"{count} sessions"), random.Random(1)
    for first in range(0, count, 1_000):
        sessions = [made_up_session(n, dice, options, count) for n in range(first, min(count, first + 1_000))]
        load_turns(project, sessions)
        report_outcomes(project.pk, reported_results(sessions))
    if connection.vendor == "postgresql":
        connection.cursor().execute("ANALYZE")
    api, start = api_client(project), END - options.days * DAY

    def new_verdicts():
        numbers = dice.sample(range(count), 20)
        report_outcomes(project.pk, [{"session_id": f"session-{n:07}", "is_success": n % 2 == 0} for n in numbers])

    def request(shift=0, **body):
        window = {"from_ts": start + shift, "to_ts": END - shift, "bucket": "day"}
        assert api.post("/api/get_evaluation_overview", window | body).status_code == 200

    def dashboard():
        seen = Overview(Scope(project, start, END))
        parts = ("buckets", "tiles", "rules", "scorers", "by_source", "by_version", "shadow", "coverage", "marks")
        return [getattr(seen, part) for part in parts]

    def report(name, action, runs=options.runs):
        times = []
        for _ in range(runs):
            new_verdicts()
            wall, cpu = time.perf_counter(), time.process_time()
            action()
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
        wall, cpu = (statistics.median(column) * 1_000 for column in zip(*times, strict=True))
        print(f"{count:>9,} sessions  {name:<42}{wall:8.1f} ms wall{cpu:8.1f} ms CPU", flush=True)

    request(from_ts=0, to_ts=0)
    report("no id lists, every day dirty", lambda: request(include_session_ids=False), runs=1)
    refresh_rollups(project.pk)
    report("id lists", request)
    report("id lists, two source sets", lambda: request(source_sets=SOURCE_SETS))
    report("no id lists", lambda: request(include_session_ids=False))
    report("no id lists, window from noon to noon", lambda: request(DAY // 2, include_session_ids=False))
    report("the dashboard's figures", dashboard)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=int, nargs="*", default=[1_000, 10_000, 100_000])
    for name, default in {"days": 30, "sources": 4, "learnings": 200, "runs": 7}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.test.utils import setup_databases, setup_test_environment, teardown_databases

    setup_test_environment()
    databases = setup_databases(verbosity=0, interactive=False, serialized_aliases=[])
    try:
        for count in options.sessions:
            measure(count, options)
    finally:
        teardown_databases(databases, verbosity=0)


if __name__ == "__main__":
    main()

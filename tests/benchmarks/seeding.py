"""Fills an installation for `reads`, which runs this in that installation's environment.

python -m tests.benchmarks.seeding peers|million|shapes
"""

import json
import os
import random
import sys
import time
from itertools import accumulate, islice

import django

os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
django.setup()

from django.conf import settings  # noqa: E402
from django.contrib.auth.models import User  # noqa: E402
from django.db import connection  # noqa: E402
from django.test import Client  # noqa: E402

from apps.conversations.models import Message, Session  # noqa: E402
from apps.core.commands import prepare_database  # noqa: E402
from apps.core.times import DAY  # noqa: E402
from apps.evaluation.configuration import update_settings  # noqa: E402
from apps.evaluation.figures.rollups import refresh_rollups  # noqa: E402
from apps.evaluation.models import JudgeVersion, Origin, Verdict  # noqa: E402
from apps.evaluation.outcomes.reported import MAX_RESULTS, report_outcomes  # noqa: E402
from apps.evaluation.outcomes.scripted import ScriptedComparison, script_comparisons  # noqa: E402
from apps.imports.files import import_files  # noqa: E402
from apps.insights.models import Grouper  # noqa: E402
from apps.insights.themes.backlog import store_themes, ungrouped  # noqa: E402
from apps.insights.themes.question import Named  # noqa: E402
from apps.projects.models import Project  # noqa: E402
from apps.projects.services import ensure_project  # noqa: E402
from apps.search.indexing import due_indexers, index_changes  # noqa: E402
from apps.search.models import Change  # noqa: E402
from tests.benchmarks import multiplying  # noqa: E402
from tests.benchmarks.reads import COPIES, ORIGINALS, SHAPES, SIZES, WORDS, workload  # noqa: E402
from tests.evaluation.workload import load_turns, reported_results  # noqa: E402
from tests.sources import mapping  # noqa: E402

dice = random.Random(1)
ZIPF = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))


def text(words):
    return " ".join(dice.choices(WORDS, cum_weights=ZIPF, k=words))


def batches(rows):
    rows = iter(rows)
    while batch := list(islice(rows, MAX_RESULTS)):
        yield batch


def load(name, sessions):
    project = ensure_project(name)
    update_settings(project.pk, shadow_prompt_version=workload.PINNED_PROMPT_VERSION)
    for batch in batches(sessions):
        load_turns(project, batch)
        report(project, batch)


def report(project, sessions):
    """Without the time of the verdict, which would pin the session's date."""
    report_outcomes(project.pk, [result | {"created_at": None} for result in reported_results(sessions)])


def index():
    while due := due_indexers():
        index_changes(due[0])


def peers():
    for size in SIZES:
        load(f"peers-{size}", workload.sessions(size))
    Change.objects.all().delete()  # The peer's search index is left empty too.


def reshaped(sessions, *, days=30, sources=4, learnings=200, words=12, turns=1):
    """The peers' sessions and verdicts with other texts. A turn cites three learnings."""
    for number, session in enumerate(workload.sessions(sessions)):
        start, source = workload.WINDOW_END - days * DAY * (1 - number / sessions), f"source-{dice.randrange(sources)}"
        session["turns"] = [
            {
                "turn_id": f"{session['session_id']}-{place}",
                "created_at": int(start) + place,
                "source": source,
                "input": text(words // 2),
                "output": text(words),
                "citations": [
                    {"kind": "agent_playbook", "learning_id": str(id), "title": f"Learning {id}"}
                    for id in dice.sample(range(learnings), 3)
                ],
                "shadow_verdicts": [],
            }
            for place in range(turns)
        ]
        yield session


def shapes():
    for name, (sizes, rest) in SHAPES.items():
        for size in sizes:
            load(f"{name}-{size}", reshaped(**rest, **{name: size}))
    index()


def million():
    """Imports the month's first hours and copies them. One session in 10,000 has each rare value."""
    load("small", reshaped(20))
    index()
    project, floors = ensure_project("million"), multiplying.highest_ids()
    sessions = list(reshaped(ORIGINALS, days=30 / COPIES))
    for number, session in enumerate(sessions):
        session["session_id"], session["agent_version"] = f"s{number}", "v1"
        session["turns"][0]["created_at"] -= 30 * DAY - 30 * DAY // COPIES
    sessions[1]["turns"][0]["source"] = "rare"
    sessions[2]["agent_version"] = "rare"
    sessions[3]["evaluation"] |= {"is_success": False, "failure_type": "rare"}
    sessions[4]["turns"][0]["citations"].append({"kind": "agent_playbook", "learning_id": "rare"})
    spans = []
    for number, span in enumerate(workload.braintrust_spans(sessions)):
        spans.append(span | {"span_attributes": {"name": "turn"}, "scores": {"rare": 1} if number == 5 else {}})
        stray = spans[-1] | dict.fromkeys(("id", "span_id", "root_span_id"), f"stray-{number}") | {"scores": {}}
        if number % 10 == 1:
            spans.append(stray | {"span_attributes": {"name": "health-check"}})
        if number % 20 == 2:
            spans.append(stray | ({"output": None} if number == 2 else {"metadata": {}}))
    path = settings.TURNLIGHT_HOME / "originals.jsonl"
    path.write_text("".join(json.dumps(span) + "\n" for span in spans))
    import_files(project, [path], name="Originals", definition=mapping())
    for batch in batches(sessions):
        report(project, batch)
    replies = Message.objects.filter(session__project=project, role="Agent").values_list("pk", flat=True)
    script_comparisons(
        project.pk, [ScriptedComparison(pk, dice.randint(-2, 2)) for pk in replies if dice.random() < 0.3]
    )
    new = _judge(project)
    index()
    last_week = f"CASE WHEN k >= {COPIES * 23 // 30} AND outcome_of_id > 0 THEN {new.pk} ELSE judge_id END"
    versions = f"CASE WHEN agent_version = 'v1' AND k >= {COPIES // 2} THEN 'v2' ELSE agent_version END"
    changes = {Verdict: {"judge_id": last_week}, Session: {"agent_version": versions}}
    multiplying.multiply(project, floors, copies=COPIES, seconds=30 * DAY // COPIES, changes=changes)
    settle()
    grouper = Grouper(project=project)
    while waiting := ungrouped(grouper):
        store_themes(project.pk, {failure: Named(f"Theme {failure.verdict % 12}") for failure in waiting})


def _judge(project):
    """Credits the outcomes to one judge, and returns a second one, which has replaced every twentieth."""
    old, new = (JudgeVersion.objects.create(project=project, number=n, fingerprint=n, created_at=0) for n in (1, 2))
    verdicts = Verdict.objects.filter(session__project=project)
    verdicts.update(origin=Origin.JUDGE, judge=old)
    project.sessions.update(reported=False)
    replaced = list(verdicts)[::20]
    verdicts.filter(pk__in=[verdict.pk for verdict in replaced]).update(judge=new)
    for verdict in replaced:
        verdict.pk = verdict.outcome_of = None
    Verdict.objects.bulk_create(replaced)
    return new


def settle():
    """What the worker, and PostgreSQL's autovacuum, would have done by now."""
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")
    for project in Project.objects.all():
        refresh_rollups(project.pk)


def describe():
    """A signed-in browser's cookies, and the rows that addresses name."""
    client = Client()
    client.force_login(User.objects.get_or_create(username="benchmark", is_superuser=True, is_staff=True)[0])
    return {
        "cookies": {name: cookie.value for name, cookie in client.cookies.items()},
        "projects": {
            project.slug: {
                "id": project.pk,
                "session": project.sessions.order_by("dated_at").values_list("pk", flat=True).first(),
                "source": project.streams.values_list("pk", flat=True).first(),
                "learnings": dict(project.learnings.values_list("learning_id", "pk")),
                "theme": project.themes.values_list("pk", flat=True).first(),
            }
            for project in Project.objects.all()
        },
    }


if __name__ == "__main__":
    started = time.monotonic()
    prepare_database()
    if not Project.objects.exists():
        {"peers": peers, "million": million, "shapes": shapes}[sys.argv[1]]()
    settle()
    print(json.dumps(describe() | {"seconds": time.monotonic() - started}))

import time

from django.contrib.auth.models import Permission

from apps.conversations.models import Session
from apps.core.background import run_due_work
from apps.core.models import Fault, Worker
from apps.core.times import DAY
from apps.evaluation.judging.jobs import start_job
from apps.imports.models import Source
from apps.projects.models import ApiKey
from tests.evaluation.answers import agreeable, states
from tests.evaluation.data import MONDAY, store, turn
from tests.standins.model import error

SOURCES = "/admin/imports/source/"


def act(client, url, action, *ids):
    response = client.post(url, {"action": action, "_selected_action": ids}, follow=True)
    return " ".join(str(message) for message in response.context["messages"])


def test_sources_are_paused_resumed_and_retried_as_by_the_api(admin_client, source):
    id, revision = source.stream["id"], source.status()["revision"]

    assert act(admin_client, SOURCES, "pause", id) == "Paused: 1."
    assert (source.status()["state"], source.status()["revision"]) == ("paused", revision + 1)
    assert act(admin_client, SOURCES, "pause", id) == "Source: Cannot pause: the source is paused."
    assert "only while it is active" in act(admin_client, SOURCES, "retry_held", id)
    assert act(admin_client, SOURCES, "resume", id) == "Resumed: 1."
    assert act(admin_client, SOURCES, "retry_held", id) == "Retries started: 1."
    assert source.status()["replay"] == {"kind": "retry", "total": 1, "done": 0, "finished_at": None}


def test_staff_with_every_permission_get_nothing_unless_they_are_administrators(portal, member, source):
    member.is_staff = True
    member.save()
    member.user_permissions.set(Permission.objects.all())

    portal.post(SOURCES, {"action": "pause", "_selected_action": source.stream["id"]})

    assert source.status()["state"] == "active"
    assert all(portal.get(url).url.startswith("/admin/login/") for url in (SOURCES, "/admin/health"))


def test_only_the_selected_judge_errors_are_retried(admin_client, project, model):
    chosen = store(project, turn("chosen"), turn("other"), turn("third"))
    model.answer = lambda call: error(401, "No.")
    run_due_work()
    model.answer = agreeable

    act(admin_client, "/admin/conversations/session/", "retry_judge_errors", chosen.pk)
    act(admin_client, "/admin/evaluation/assessment/", "retry_judge_errors", Session.objects.get(session_id="third").pk)
    run_due_work()

    assert states(project) == {"chosen": "judged", "other": "judge_error", "third": "judged"}


def test_a_job_is_cancelled_once(admin_client, project, model):
    store(project, turn("s"))
    job = start_job(project.pk, from_ts=MONDAY, to_ts=MONDAY + DAY)

    answers = [act(admin_client, "/admin/evaluation/regeneratejob/", "cancel", job.pk) for _ in range(2)]

    job.refresh_from_db()
    assert (job.status, answers) == ("cancelled", ["Cancelled: 1.", "None of these jobs is running."])


def test_a_revoked_key_stops_working(admin_client, api):
    act(admin_client, "/admin/projects/apikey/", "revoke", ApiKey.objects.get().pk)

    assert api.get("/api/sessions").status_code == 401


def test_health_shows_workers_backlogs_and_the_last_errors(admin_client, project, source, model):
    model.answer = lambda call: error(401, "No.")
    run_due_work()
    store(project, turn("a"), turn("b", MONDAY + DAY))
    Source.objects.update(read_code="rate_limited", read_message="Slow down.")
    Fault.objects.create(work="import", error="KeyError", last_at=MONDAY)
    Worker.objects.create(name="host:1", started_at=MONDAY, seen_at=MONDAY)

    page = admin_client.get("/admin/health")

    assert ("Sessions to judge", 2, MONDAY) in page.context["backlogs"]
    assert ("Changes to index for search", 2, None) in page.context["backlogs"]
    code = Session.objects.get(session_id="s1").assessment.error_code
    assert all(text in page.text for text in ("No worker is running", "Silent", "Slow down.", "KeyError", code))
    Worker.objects.update(seen_at=time.time())
    assert "No worker is running" not in admin_client.get("/admin/health").text

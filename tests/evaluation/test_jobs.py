import threading
import time

import pytest

from apps.conversations.admission import retract
from apps.core.background import run_due_work
from apps.core.times import DAY
from apps.evaluation.configuration import update_settings
from apps.evaluation.judging.jobs import draw_sample
from apps.llm.models import ModelSettings
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.evaluation.answers import FAILURE, SUCCESS, agreeable, evidence, in_threads, judge_with_retries, states
from tests.evaluation.data import CHANNEL, MONDAY, results, store, turn
from tests.server import wait_for
from tests.standins.model import HANG, ModelStandIn

URL = "/api/evaluations/regenerate"
WEEK = {"from_ts": MONDAY, "to_ts": MONDAY + 7 * DAY}


def start(api):
    return f"{URL}/{api.post(URL, WEEK).json()['job_id']}"


def test_a_job_judges_a_sample_of_each_day_and_source(project, api, model):
    update_settings(project.pk, sample_per_stratum=2)
    strata = {"a": (MONDAY, "web", 5), "b": (MONDAY, "app", 1), "c": (MONDAY + DAY, "web", 3)}
    store(
        project,
        *(turn(f"{name}{n}", at, name, source=s) for name, (at, s, size) in strata.items() for n in range(size)),
    )
    store(project, turn("before", MONDAY - 1), turn("reaches", MONDAY - 1, "r"), turn("reaches", WEEK["to_ts"]))
    run_due_work()
    model.calls.clear()

    assert api.get("/api/evaluations/estimate", {"of": "regenerate", **WEEK}).json()["sessions"] == 6
    started = api.post(URL, WEEK).json()
    running = api.get(job := f"{URL}/{started['job_id']}").json()
    assert (started["total"], running["status"], running["finished_at"]) == (10, "running", None)
    assert (api.post(URL, WEEK).status_code, type(api.post(URL, WEEK).json()["detail"])) == (409, str)
    run_due_work()

    done = api.get(job).json()
    assert done.items() >= {"status": "completed", "total": 10, "sampled_count": 6, "completed": 6, "failed": 0}.items()
    assert sorted(evidence(call)[0]["text"] for call in model.calls) == list("aabccr")


def test_a_job_gives_unsampled_sessions_one_chance_whatever_their_source(project):
    update_settings(project.pk, sampling_rate=0.05, sample_per_stratum=30)
    store(project, *(turn(f"s{n}", source="small" if n < 30 else "large") for n in range(330)))
    draws = dict(project.sessions.values_list("pk", "draw"))
    chance = sorted(project.sessions.filter(source="large").values_list("draw", flat=True))[30]

    def below(limit):
        return {pk for pk, draw in draws.items() if draw < limit}

    assert set(draw_sample(project.pk, **WEEK).session_ids) == below(max(chance, 0.05))
    assert set(draw_sample(project.pk, **WEEK, keep_to_sampling=True).session_ids) == below(min(chance, 0.05))


def test_a_failure_is_listed_and_keeps_the_old_verdict(project, api, model, clock):
    store(project, turn("kept", question="garble"), turn("replaced"), turn("removed", origin="gone"))
    run_due_work()
    model.answer = lambda call: "No idea." if "garble" in call.user else FAILURE
    job = start(api)
    retract(project.pk, ["gone"], channel=CHANNEL)

    judge_with_retries(clock)

    done = api.get(job).json()
    assert (done["status"], done["completed"], done["failed"]) == ("completed", 2, 1)
    assert [(f["session_id"], f["reason"].split(": ")[:2]) for f in done["failures"]] == [
        ("kept", ["agent_success_failed", "malformed_reply"])
    ]
    assert {result["session_id"]: result["is_success"] for result in results(api)} == {"kept": True, "replaced": False}
    assert set(states(project).values()) == {"judged"}


def test_a_cancelled_job_makes_no_more_calls_and_is_private_to_its_project(project, api, model):
    update_settings(project.pk, sampling_rate=0.0)
    store(project, turn("s"))
    job, stranger = start(api), api_client(create_project(name="Other"))

    for response in (stranger.get(job), stranger.delete(job), api.get(f"{URL}/nonsense")):
        assert (response.status_code, response.json()) == (404, {"detail": "Unknown job_id"})
    assert api.delete(job).json() == {"status": "cancelled"}
    run_due_work()

    assert (api.get(job).json()["status"], api.get(job).json()["completed"], model.calls) == ("cancelled", 0, [])
    assert api.post(URL, WEEK).status_code == 200


def test_a_job_says_when_it_waits_for_the_budget_or_has_no_model(project, api, model, settings):
    ModelSettings.objects.create(project=project, daily_budget=10)
    store(project, turn("s"))
    job = start(api)

    run_due_work()
    assert (api.get(job).json()["status"], api.get(job).json()["waiting_for"]) == ("running", "over_budget")

    settings.TURNLIGHT_JUDGE_URL = ""
    run_due_work()
    assert (api.get(job).json()["status"], api.get(job).json()["failures"][0]["reason"][:8]) == ("error", "no_model")


def test_a_job_over_an_empty_window_is_complete_at_once(api):
    assert api.get(start(api)).json()["status"] == "completed"


@pytest.mark.django_db(transaction=True)
def test_workers_together_keep_to_the_concurrency_limit(project, api, model):
    update_settings(project.pk, sampling_rate=0.0, concurrency_limit=2)
    store(project, *(turn(f"s{number}") for number in range(8)))
    in_flight, seen = set(), []

    def answer(call):
        in_flight.add(threading.get_ident())
        seen.append(len(in_flight))
        time.sleep(0.1)
        in_flight.remove(threading.get_ident())
        return SUCCESS

    model.answer = answer
    job = start(api)
    in_threads(*[run_due_work] * 5)

    assert (max(seen), len(seen), api.get(job).json()["status"]) == (2, 8, "completed")


def test_a_job_survives_kill_9_and_pays_again_only_for_the_calls_in_flight(turnlight):
    with ModelStandIn(agreeable) as model:
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        api = turnlight.start().api()
        api.post("/api/update_config", json={"agent_success_config": None, "eval_concurrency_limit": 3})
        for number in range(10):
            said = [
                {"content": "Hello", "created_at": MONDAY},
                {"role": "Agent", "content": "Hi", "created_at": MONDAY},
            ]
            api.post(
                "/api/publish_interaction",
                json={"user_id": "u", "session_id": f"s{number}", "interaction_data_list": said},
            )
        model.cue(*[SUCCESS] * 4, *[HANG] * 3)
        job = f"{URL}/{api.post(URL, json={'from_ts': 0, 'to_ts': 2**40}).json()['job_id']}"
        wait_for(lambda: len(model.calls) == 7 and api.get(job).json()["completed"] == 4)

        turnlight.crash()
        turnlight.start()

        wait_for(lambda: api.get(job).json()["status"] != "running", interval=0.5)
        assert api.get(job).json().items() >= {"status": "completed", "completed": 10, "failed": 0}.items()
        assert len(model.calls) == 13
    assert [session["verdict"]["is_success"] for session in turnlight.export()] == [True] * 10

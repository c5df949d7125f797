"""The routes' shapes, reported outcomes, the configuration and the export."""

import json
import re
import time

import pytest

from apps.core.background import run_due_work
from apps.core.times import DAY, to_iso
from apps.evaluation.api import answers, overview_schema, requests
from apps.evaluation.models import Verdict
from apps.evaluation.outcomes import export
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.evaluation.answers import SUCCESS, grade, states
from tests.evaluation.data import MONDAY, outcomes, overview, results, rule, store, turn
from tests.standins.model import Text

REPORT = "/api/evaluations/results"


def assert_shaped(value, serializer):
    """Exactly the serializer's fields, and no list empty, so that every nested shape is seen."""
    if isinstance(value, list) and hasattr(serializer.child, "fields"):
        assert value, serializer.field_name
        for item in value:
            assert_shaped(item, serializer.child)
    elif isinstance(value, dict) and hasattr(serializer, "fields"):
        assert value.keys() == serializer.fields.keys()
        for name, field in serializer.fields.items():
            assert_shaped(value[name], field)
    else:
        serializer.run_validation(value)


def test_every_answer_has_its_documented_shape(project, api, model):
    now = int(time.time()) - 1_000
    used = (rule("x", text="Be brief."),)
    store(
        project,
        turn("s", now, answer="good", shadow="poor", learnings=used, scores={"tone": 1.0}),
        turn("t", now, "no"),
    )
    plain = model.answer
    model.answer = lambda call: Text(ending="refusal") if '"no"' in call.user else plain(call)
    window = {"from_ts": now - DAY, "to_ts": now + DAY}
    job = api.post("/api/evaluations/regenerate", window).json()
    run_due_work()
    url = f"/api/evaluations/regenerate/{job['job_id']}"
    sets = [{"label": "All", "sources": [""]}]

    for value, serializer in [
        (
            overview(api, now - DAY, now + DAY, source_sets=sets),
            overview_schema.GetEvaluationOverviewResponseSerializer,
        ),
        (job, answers.RegenerateStartResponseSerializer),
        (api.get(url).json(), answers.RegenerateStatusResponseSerializer),
        (api.delete(url).json(), answers.RegenerateCancelResponseSerializer),
        (grade(api), answers.GradeOnDemandResponseSerializer),
        (grade(api, "unknown"), answers.GradeOnDemandResponseSerializer),
        (api.get("/api/evaluations/estimate?of=backlog").json(), answers.CostEstimateSerializer),
        (
            api.post("/api/get_agent_success_evaluation_results", {}).json(),
            answers.GetAgentSuccessEvaluationResultsResponseSerializer,
        ),
        (
            api.post("/api/get_retrieved_learning_evaluation_results", {}).json(),
            answers.GetRetrievedLearningEvaluationResultsResponseSerializer,
        ),
        (
            api.get("/api/evaluations/shadow_comparisons/recent").json(),
            answers.GetRecentShadowComparisonsResponseSerializer,
        ),
    ]:
        assert_shaped(value, serializer())


def test_every_field_of_the_published_schemas_is_there(shared):
    published, name = {}, None
    for line in (shared / "contract/evaluation-schemas.txt").read_text().splitlines():
        if re.fullmatch(r"(?:[A-Z][a-z]+){2,}|Query parameters", line):
            name = line
        elif field := re.match(r"`(\w+)\??`\t", line):
            published.setdefault(name, set()).add(field[1])
    published["RecentComparisonsQuery"] = published.pop("Query parameters")
    ours = vars(requests) | vars(answers) | vars(overview_schema)

    assert len(published) > 25
    assert {name: fields - ours[f"{name}Serializer"]().fields.keys() for name, fields in published.items()} == {
        name: set() for name in published
    }


@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("get_evaluation_overview", {"from_ts": -1, "to_ts": 5}),
        ("get_evaluation_overview", {"from_ts": 6, "to_ts": 5}),
        ("get_evaluation_overview", {"from_ts": 0, "to_ts": 5, "bucket": "month"}),
        *(
            (
                "get_evaluation_overview",
                {"from_ts": 0, "to_ts": 5, "source_sets": [{"label": a, "sources": b} for a, b in sets]},
            )
            for sets in ([(" ", ["a"])], [("A", [])], [("A", ["a"]), ("A", ["b"])], [("A", ["a"]), ("B", ["a"])])
        ),
        ("evaluations/regenerate", {"from_ts": 5, "to_ts": 5}),
        ("evaluations/grade_on_demand", {"session_id": " ", "agent_version": "v1"}),
        ("get_agent_success_evaluation_results", {"limit": 0}),
        ("get_agent_success_evaluation_results", {"start_time": "2026-03-02", "end_time": "2026-03-02"}),
        ("get_retrieved_learning_evaluation_results", {"limit": 1_001}),
        ("evaluations/results", {"results": [{"session_id": "s", "is_success": "yes"}]}),
        ("evaluations/results", {"results": [{}] * 1_001}),
        ("update_config", {"sampling_rate": 1}),
        ("update_config", {"agent_success_config": {"success_definition_prompt": "Fine.", "sampling_rate": 2}}),
        ("update_config", {"shadow_comparison_judge_prompt_version": "v9.0.0"}),
        ("set_config", {"agent_success_config": {"success_definition_prompt": " "}}),
        ("set_config", []),
    ],
)
def test_a_bad_request_is_refused_with_its_place(api, route, body):
    response = api.post(f"/api/{route}", body)

    assert (response.status_code, response.json()["detail"][0]["loc"][0]) == (422, "body")


def test_reported_outcomes_are_stored_as_given_and_twice_changes_nothing(project, api, model):
    store(project, turn("s"))
    run_due_work()
    given = {
        "user_id": "u",
        "session_id": "s",
        "agent_version": "theirs",
        "is_success": False,
        "failure_type": "Refund denied",
        "failure_reason": None,
        "evaluation_name": "tickets",
        "created_at": MONDAY + DAY,
        "regular_vs_shadow": "tied",
        "number_of_correction_per_session": 9,
        "user_turns_to_resolution": 4,
        "is_escalated": True,
        "tags": ["billing"],
    }

    first, second = (api.post(REPORT, {"results": [given]}).json() for _ in range(2))
    store(project, turn("s", MONDAY - DAY))
    run_due_work()

    assert (first["stored"], second["stored"], second["result_ids"]) == (1, 0, first["result_ids"])
    assert results(api)[0].items() >= (given | {"origin": "reported", "result_id": first["result_ids"][0]}).items()
    assert [(bucket["ts"], bucket["regular_n"]) for bucket in overview(api, 0)["hero"]["buckets"]] == [
        (MONDAY + DAY, 1)
    ]
    assert (grade(api)["result_id"], states(project)) == (first["result_ids"][0], {"s": "judged"})
    assert (len(model.calls), Verdict.objects.count()) == (1, 2)


@pytest.mark.parametrize(("session", "code"), [("missing", "unknown_session"), ("shared", "ambiguous_session")])
def test_one_outcome_without_its_session_refuses_them_all(project, api, session, code):
    store(project, turn("s"), turn("shared"), turn("shared", user="other"))

    response = api.post(REPORT, {"results": [SUCCESS | {"session_id": name} for name in ("s", session)]})

    (problem,) = response.json()["detail"]
    assert (response.status_code, problem["type"], problem["loc"][:3]) == (422, code, ["body", "results", 1])
    assert results(api) == []


def test_the_result_list_is_filtered_and_newest_first_and_stays_in_its_project(project, api):
    for day in range(3):
        outcomes(project, f"day{day}", 1, at=MONDAY + day * DAY + 0.5, agent_version=f"v{day % 2}")

    def listed(**body):
        return [result["session_id"][3] for result in results(api, **body)]

    assert listed(limit=None, agent_version=None, start_time=None) == listed(limit=10**30) == ["2", "1", "0"]
    assert (listed(limit=1), listed(agent_version="v0")) == (["2"], ["2", "0"])
    assert listed(start_time=to_iso(MONDAY + DAY), end_time="2026-03-04T00:00:00") == ["2", "1"]
    stranger = api_client(create_project(name="Other"))
    assert (results(stranger), overview(stranger)["coverage"]["total"]) == ([], 0)
    assert grade(stranger, "day0-0")["skipped_reason"] == "NO_REQUESTS"


def test_the_id_lists_can_be_left_out(project, api):
    outcomes(project, "s", 1, learnings=(rule("x"),))

    answer = overview(api, include_session_ids=False, source_sets=[{"label": "All", "sources": [""]}])

    sets = answer["source_set_comparison"]
    assert sets["source_sessions"] == [{"source": "", "session_ids": [], "sessions": []}]
    assert (sets["sets"][0]["session_count"], sets["sets"][0]["session_ids"]) == (1, [])
    assert (answer["rule_attribution"][0]["net_sessions"], answer["rule_attribution"][0]["cited_session_ids"]) == (
        1,
        [],
    )


def test_update_merges_top_level_keys_and_set_replaces_them(api):
    def config():
        return api.get("/api/get_config").json()

    defaults = config()
    assert (defaults["agent_success_config"]["sampling_rate"], defaults["storage_config"]) == (1, None)
    success = {"success_definition_prompt": "Solved.", "sampling_rate": 0.5, "request_sources_enabled": ["web"]}
    api.post("/api/update_config", {"agent_success_config": success, "holdout_sources": ["control"]})
    api.post("/api/update_config", {"agent_context_prompt": "Sells shoes."})
    changed = config()
    assert changed["agent_success_config"].items() >= success.items()
    assert api.post("/api/set_config", changed).json()["success"] and config() == changed

    api.post("/api/update_config", {"agent_success_config": {"success_definition_prompt": "Solved."}})
    assert (config()["agent_success_config"]["sampling_rate"], config()["agent_context_prompt"]) == (1, "Sells shoes.")

    answer = api.post("/api/set_config", {"storage_config": None, "api_key_config": {"openai": {"api_key": "secret"}}})
    assert "no effect" in answer.json()["msg"]
    assert config() == defaults | {"holdout_sources": ["control"]}


def test_the_export_has_every_session_once_across_pages(project, api, monkeypatch):
    monkeypatch.setattr(export, "SESSIONS_PER_PAGE", 3)
    monkeypatch.setattr(export, "MESSAGES_PER_PAGE", 3)
    outcomes(project, "same time", 4)
    store(project, turn("s", MONDAY + 9.5, "Ça va?\n", "Oui"), turn("s", MONDAY - 1, "Salut", ""))

    sessions = json.loads(json.dumps(list(export.export_sessions(project.pk))))

    assert [session["session_id"] for session in sessions] == ["s", *(f"same time-{number}" for number in range(4))]
    assert [tuple(message.values()) for message in sessions[0]["messages"]] == [
        ("User", "Salut", MONDAY - 1),
        ("Agent", "", MONDAY - 1),
        ("User", "Ça va?\n", MONDAY + 9.5),
        ("Agent", "Oui", MONDAY + 9.5),
    ]
    assert [session["verdict"] for session in sessions] == [None, *reversed(results(api))]

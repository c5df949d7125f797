import pytest

from apps.conversations.models import Learning
from apps.core.times import DAY, from_iso
from apps.evaluation.judging.on_demand import grade_now
from apps.evaluation.outcomes.reported import report_outcomes
from apps.projects.services import create_project
from tests.evaluation.data import MONDAY, outcomes, rule, store, turn


def names(api, **query):
    response = api.get("/api/sessions", query)
    assert response.status_code == 200, response.content
    return sorted(session["session_id"] for session in response.json()["results"])


def test_each_filter_gives_exactly_its_sessions(api, project):
    outcomes(project, "good", 1, source="web", agent_version="1", learnings=(rule("a"),), scores={"csat": 1.0})
    bad = {"failure_type": "Wrong_Tool", "is_escalated": True, "number_of_correction_per_session": 7}
    outcomes(project, "bad", 0, 1, at=MONDAY + DAY, source="app", agent_version="2", result=bad)
    outcomes(project, "holdout", 1, at=MONDAY + DAY, source="app", agent_version="2", holdout=True)
    store(project, turn("eu/chat #4?x=50%", MONDAY + 2 * DAY, "Refund?", user="shop/ana maria"))
    store(create_project(name="Other"), turn("theirs", question="Refund?"))
    odd = ["eu/chat #4?x=50%"]

    for query, expected in [
        ({"source": "", "q": " "}, ["bad-0", *odd, "good-0", "holdout-0"]),
        ({"from": "2026-03-03", "to": "2026-03-03"}, ["bad-0", "holdout-0"]),
        ({"source": ["web", "(none)"]}, [*odd, "good-0"]),
        ({"version": "(none)"}, odd),
        ({"version": "1"}, ["good-0"]),
        ({"verdict": "any"}, ["bad-0", "good-0"]),
        ({"verdict": "success"}, ["good-0"]),
        ({"verdict": "success", "holdout": 1}, ["holdout-0"]),
        ({"failure_type": "wrong_tool"}, ["bad-0"]),
        ({"escalated": 1}, ["bad-0"]),
        ({"escalated": 0}, ["good-0"]),
        ({"corrections": 5}, ["bad-0"]),
        ({"corrections": 0}, ["good-0"]),
        ({"learning": Learning.objects.get().pk}, ["good-0"]),
        ({"score": "csat"}, ["good-0"]),
        ({"state": "no_model"}, odd),
        ({"user_id": "shop/ana maria"}, odd),
        ({"session_id": odd[0]}, odd),
        ({"q": "refund"}, odd),
        ({"q": "order", "verdict": "failure"}, ["bad-0"]),
        ({"q": "order", "to": "2026-03-02"}, ["good-0"]),
    ]:
        assert names(api, **query) == expected, query


def test_a_session_falls_on_its_utc_day(api, project):
    store(project, turn("late", from_iso("2026-03-01T23:30:00-08:00")))

    assert names(api, to="2026-03-01") == []
    assert names(api, **{"from": "2026-03-02", "to": "2026-03-02"}) == ["late"]


def test_pages_neither_skip_nor_repeat_sessions_of_one_second_while_more_arrive(api, project):
    store(project, *(turn(f"s{number}") for number in range(7)))
    seen, cursor = [], ""
    while cursor is not None:
        page = api.get("/api/sessions", {"limit": 3, "cursor": cursor}).json()
        seen, cursor = seen + [session["session_id"] for session in page["results"]], page["next_cursor"]
        store(project, turn(f"new{len(seen)}"))

    assert seen == [f"s{number}" for number in reversed(range(7))]


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ("verdcit=failure", "verdcit"),
        ("from=2026-02-30", "from"),
        ("from=2026-03-02&to=2026-03-01", "to"),
        ("cursor=nan_1", "cursor"),
        ("limit=501", "limit"),
        (f"learning={2**63}", "learning"),
        ("q=%00", "q"),
    ],
)
def test_a_bad_parameter_is_named(api, query, field):
    response = api.get(f"/api/sessions?{query}")

    assert (response.status_code, list(response.json()["detail"]["errors"])) == (422, [field])


def test_one_session_has_its_messages_tools_and_every_verdict(api, project, model):
    call = {"name": "refund", "arguments": "{}", "result": "", "error": "Timed out"}
    reply = {"tool_calls": (call,), "learnings": (rule("a"), rule("a", cited=True)), "shadow": "Soon."}
    session = store(project, turn("s", MONDAY + 5, "It is broken", scores={"csat": 0.5}, trace_id="t", **reply))
    store(project, turn("s", MONDAY, "Hello", "Hi."))
    grade_now(session)
    report_outcomes(project.pk, [{"session_id": "s", "is_success": True}])

    listed = api.get("/api/sessions").json()["results"][0]
    answer = api.get(f"/api/sessions/{listed['id']}").json()

    assert answer.items() >= listed.items()
    assert (listed["opening"], listed["state"], listed["verdict"]["is_success"]) == ("Hello", "judged", True)
    assert [m["content"] for m in answer["messages"]] == ["Hello", "Hi.", "It is broken", "It ships today."]
    last = answer["messages"][-1]
    assert (last["tool_calls"], last["shadow_content"], last["trace_id"]) == ([call], "Soon.", "t")
    assert [m["scores"] for m in answer["messages"][2:]] == [[], [{"name": "csat", "value": 0.5}]]
    assert [(use["learning_id"], use["cited"]) for use in last["learnings"]] == [("a", True)]
    assert [(v["origin"], v["counts"], v["is_success"], v["judge_version"]) for v in answer["verdicts"]] == [
        ("reported", True, True, None),
        ("judge", False, False, 1),
    ]
    assert answer["verdicts"][1]["call"]["model"] == model.name


def test_a_session_needs_its_own_projects_key(api, client):
    theirs = store(create_project(name="Other"), turn("theirs"))

    assert [api.get(f"/api/sessions/{id}").status_code for id in (theirs.pk, 10**30)] == [404, 404]
    assert client.get("/api/sessions").status_code == 401

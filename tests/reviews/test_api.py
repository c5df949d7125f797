import pytest

from apps.projects.services import create_project
from tests.conftest import api_client
from tests.evaluation.data import outcomes, store, turn
from tests.reviews.support import label

ANA = {"reviewer": "ana"}


def test_a_drawn_session_comes_with_nothing_that_gives_its_verdict_away(project, api):
    outcomes(project, "bad", 0, 1, result={"failure_reason": "Wrong"}, scores={"thumbs": 0}, shadow="Other reply")

    drawn = api.post("/api/reviews/next", ANA).json()

    assert drawn == {
        "label_id": drawn["label_id"],
        "messages": [
            {"role": "user", "content": "Where is my order?", "tool_calls": []},
            {"role": "agent", "content": "It ships today.", "tool_calls": []},
        ],
    }
    assert api.post("/api/reviews/next", ANA).json() == drawn
    assert api.post("/api/reviews/next", {"reviewer": "ben"}).json() == {"label_id": None, "messages": []}
    assert api.get("/api/reviews/labels").json()["results"] == []


def test_answer_repeat_and_undo(project, api):
    outcomes(project, "good", 1)
    drawn = api.post("/api/reviews/next", ANA).json()
    route = f"/api/reviews/labels/{drawn['label_id']}"

    for _ in range(2):
        assert api.post(f"{route}/answer", ANA | {"answer": "failure"}).json()["answer"] == "failure"
    assert api.post(f"{route}/answer", ANA | {"answer": "success"}).status_code == 409
    [listed] = api.get("/api/reviews/labels?disagreeing=true").json()["results"]
    assert (listed["verdict_is_success"], listed["chance"], listed["is_unchanged"]) == (True, 1, True)
    assert api_client(create_project(name="Other")).post(f"{route}/undo", ANA).status_code == 404
    assert api.post(f"{route}/undo", ANA).json() == drawn


def test_the_summary_follows_the_filters_and_is_null_until_it_is_known(project, api):
    outcomes(project, "good", 6, source="web")
    outcomes(project, "bad", 2, 4, source="web")
    before = api.get("/api/reviews/summary").json()
    assert (before["status"], before["corrected_success_rate"], before["kappa"]) == ("no_labels", None, None)

    label(project, 12)

    summary = api.get("/api/reviews/summary?from=2026-03-02&to=2026-03-02&source=web").json()
    assert (summary["status"], summary["labels"], summary["sessions"]) == ("ok", 12, 12)
    assert (summary["corrected_success_rate"]["value"], summary["judged_success_rate"]) == pytest.approx((0.5, 2 / 3))
    for other in ("source=email", "from=2026-03-03", "version=v2", "from=0001-01-01&to=1999-12-31", "from=9999-12-31"):
        assert api.get(f"/api/reviews/summary?{other}").json()["labels"] == 0
    page = api.get("/api/reviews/labels?limit=10").json()
    rest = api.get(f"/api/reviews/labels?cursor={page['next_cursor']}").json()
    assert (len(page["results"]), len(rest["results"]), rest["next_cursor"]) == (10, 2, None)


def test_a_hand_picked_label_is_listed_but_not_counted(project, api):
    body = ANA | {"session": store(project, turn("odd")).pk, "answer": "failure"}

    made = api.post("/api/reviews/labels", body)

    assert (made.status_code, made.json()["is_hand_picked"], made.json()["verdict_is_success"]) == (201, True, None)
    assert api.get("/api/reviews/summary").json()["labels"] == 0
    assert api_client(create_project(name="Other")).post("/api/reviews/labels", body).status_code == 404


def test_bad_requests_name_the_field(api):
    for response, field in [
        (api.post("/api/reviews/next", {}), "reviewer"),
        (api.post("/api/reviews/next?verdict=failure", ANA), "verdict"),
        (api.post("/api/reviews/labels/1/answer", ANA | {"answer": True}), "answer"),
        (api.get("/api/reviews/summary?from=2026-03-02&to=2026-03-01"), "to"),
    ]:
        assert (response.status_code, list(response.json()["detail"]["errors"])) == (422, [field])

import json
import time

import pytest
from rest_framework.test import APIClient

from apps.conversations.models import Learning, Message, Session
from apps.projects.services import create_project
from tests.conftest import api_client

URL = "/api/publish_interaction"
HELLO = {"content": "Hello"}
RULE = {"kind": "agent_playbook", "learning_id": "7"}


def body(*items, **fields):
    return {"user_id": "ana", "session_id": "s1", "interaction_data_list": list(items or [HELLO]), **fields}


def stored(*columns):
    return list(Message.objects.order_by(*Message.IN_ORDER).values_list(*columns, flat=len(columns) == 1))


def test_a_request_becomes_a_session_dated_by_its_first_message(api):
    reply = {"role": "Agent", "content": "Hi", "shadow_content": "Yo", "created_at": 1_700_000_005}

    answer = api.post(
        URL, body(reply, HELLO | {"created_at": 1_700_000_000}, user_id=" ana ", source="Web / EU")
    ).json()

    assert (answer["success"], answer["warnings"], answer["learning_status"]) == (True, [], "done")
    assert stored("role", "content", "shadow") == [("User", "Hello", ""), ("Agent", "Hi", "Yo")]
    session = Session.objects.get()
    assert (session.user_id, session.source, session.agent_version) == ("ana", "Web / EU", "agent-v0")
    assert session.started_at == 1_700_000_000
    assert session.active_at == pytest.approx(time.time(), abs=30)


def test_requests_within_one_second_stay_in_order_and_repeated_words_are_kept(api):
    for number in range(8):
        api.post(
            URL, body({"content": "yes", "created_at": 5}, {"role": "Agent", "content": str(number), "created_at": 5})
        )

    assert stored("content") == [text for number in range(8) for text in ("yes", str(number))]


def test_a_request_id_is_stored_once_per_project(api):
    first = api.post(URL, body(request_id="r1"))
    again = api.post(URL, body({"content": "Other"}, request_id="r1", session_id="s2"))
    elsewhere = api_client(create_project(name="Other")).post(URL, body(request_id="r1"))

    assert [(r.status_code, r.json()["success"]) for r in (first, again, elsewhere)] == [
        (200, n != 1) for n in range(3)
    ]
    assert stored("content") == ["Hello", "Hello"]


def test_nulls_count_as_left_out(api):
    nulls = dict.fromkeys(["request_id", "source", "retrieval_experiment_id", "retrieval_experiment_arm"])

    answer = api.post(URL, body(HELLO | {"role": None, "citations": None}, **nulls)).json()

    assert (answer["success"], len(answer["request_id"]), stored("role")) == (True, 36, ["User"])


def test_flags_reach_the_session(api):
    arm = {"retrieval_experiment_id": "e", "retrieval_experiment_arm": "holdout"}

    api.post(URL, body(session_finished=True, evaluation_only=True, **arm))

    assert Session.objects.values_list("holdout", "evaluation_only", "active_at").get() == (True, True, 0)


def test_learnings_tools_actions_and_images_are_kept(api):
    tools = [
        {"tool_name": "find", "tool_data": {"input": {"order": 17}, "output": "Shipped"}, "status": "success"},
        {"tool_name": "refund", "tool_data": {"amount": 5}, "status": "Error"},
        {"tool_name": "ping", "status": 503},
    ]
    cited = {"kind": "agent_playbook", "real_id": "7", "title": "Ask first"}

    api.post(
        URL,
        body(
            {"role": "Agent", "tools_used": tools, "retrieved_learnings": [RULE, RULE], "citations": [cited]},
            {"user_action": "click", "user_action_description": "Cancel"},
            {"image_encoding": "aGk="},
        ),
    )

    rule = Learning.objects.get(title="Ask first")
    assert stored("content") == ["", "[click: Cancel]", "[image]"]
    assert stored("learnings")[0] == [[rule.pk, False], [rule.pk, True]]
    assert [[call[key] for key in ("name", "arguments", "result", "error")] for call in stored("tool_calls")[0]] == [
        ["find", '{"order":17}', "Shipped", ""],
        ["refund", '{"amount":5}', "", "Error"],
        ["ping", "", "503", ""],
    ]


def test_unknown_keys_and_empty_items_are_named_in_warnings(api):
    items = (HELLO | {"retrieved_learnings": [RULE | {"score": 1}]}, {"text": "Hi"})

    answer = api.post(URL, body(*items, colour="red")).json()

    assert answer["warnings"] == [
        "Unknown fields were ignored: interaction_data_list[0].retrieved_learnings[0].score, "
        "interaction_data_list[1].text, colour.",
        "Empty items were skipped: interaction_data_list[1].",
    ]
    assert stored("content") == ["Hello"]


def test_unstorable_characters_are_replaced(api):
    api.post(URL, json.dumps(body({"content": "a\0b\ud83d"})), content_type="application/json")

    assert stored("content") == ["a\ufffdb\ufffd"]


LIST = "interaction_data_list"
INVALID = [
    ({"session_id": "s1", LIST: [HELLO]}, ["user_id"]),
    (body(user_id=" "), ["user_id"]),
    (body(session_id=7), ["session_id"]),
    (body(request_id=""), ["request_id"]),
    (body(agent_version="v" * 1_001), ["agent_version"]),
    (body() | {LIST: []}, [LIST]),
    (body(*[HELLO] * 1_001), [LIST]),
    (body({}, {"content": " "}), [LIST]),
    (body(HELLO, None), [LIST, 1]),
    (body(HELLO, {"content": "x" * 1_000_001}), [LIST, 1, "content"]),
    (body(HELLO | {"created_at": 1_700_000_000_000}), [LIST, 0, "created_at"]),
    (body({"user_action": "click"}), [LIST, 0, "user_action_description"]),
    (body({"interacted_image_url": "u", "image_encoding": "e"}), [LIST, 0]),
    (body({"retrieved_learnings": [RULE | {"kind": "playbook"}]}), [LIST, 0, "retrieved_learnings", 0, "kind"]),
    (body(*[{"retrieved_learnings": [RULE] * 501}] * 2), []),
    (body(evaluation_only=True, force_extraction=True), []),
    (body(retrieval_experiment_arm="holdout"), []),
    ([], []),
]


def test_an_invalid_request_names_the_place_and_stores_nothing(api):
    for request, place in INVALID:
        response = api.post(URL, request)

        assert response.status_code == 422, place
        (problem,) = response.json()["detail"]
        assert (problem["loc"], problem.keys()) == (["body", *place], {"type", "loc", "msg"})
    assert not Session.objects.exists()


@pytest.mark.parametrize("content", ["", "null", "{", "[" * 5_000])
def test_a_body_that_is_no_object_is_a_422(api, content):
    response = api.post(URL, content, content_type="application/json")

    assert (response.status_code, response.json()["detail"][0]["loc"][0]) == (422, "body")


def test_a_missing_key_and_a_huge_body_get_the_fixed_sentences(api):
    anonymous = APIClient().post(URL, body(), format="json")
    huge = api.post(URL, body(*[{"content": "x" * 1_000_000}] * 11))

    assert (anonymous.status_code, anonymous.json()) == (401, {"detail": "Authentication required"})
    assert anonymous["WWW-Authenticate"] == "Bearer"
    assert (huge.status_code, huge.json()) == (413, {"detail": "Request body too large"})

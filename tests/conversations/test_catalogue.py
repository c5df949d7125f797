from apps.projects.services import create_project
from tests.conftest import api_client

URL = "/api/learnings"
RULE = {"kind": "agent_playbook", "id": "7", "title": "Ask first", "text": "Ask before cancelling."}


def cite(api, title):
    reply = {"content": "Hi", "citations": [{"kind": "agent_playbook", "real_id": "7", "title": title}]}
    api.post("/api/publish_interaction", {"user_id": "u", "session_id": "s", "interaction_data_list": [reply]})


def test_the_catalogue_outranks_titles_seen_in_traces(api):
    cite(api, "Earlier")
    assert api.get(URL).json()["learnings"] == [RULE | {"title": "Earlier", "text": ""}]

    assert api.put(URL, {"learnings": [RULE, RULE]}).json() == {"success": True, "saved": 1}
    cite(api, "Later")

    assert api.get(URL).json() == {"learnings": [RULE], "next_cursor": None}


def test_a_field_that_is_left_out_stays_and_an_empty_one_is_cleared(api):
    api.put(URL, {"learnings": [RULE]})

    api.put(URL, {"learnings": [{"kind": "agent_playbook", "learning_id": "7", "title": ""}]})

    assert api.get(URL).json()["learnings"] == [RULE | {"title": ""}]


def test_pages_list_each_learning_of_the_project_once(api):
    api.put(URL, {"learnings": [RULE | {"id": str(number)} for number in range(4)]})
    api_client(create_project(name="Other")).put(URL, {"learnings": [RULE]})

    first = api.get(URL, {"limit": 2}).json()
    second = api.get(URL, {"limit": 2, "cursor": first["next_cursor"]}).json()

    assert [learning["id"] for learning in first["learnings"] + second["learnings"]] == ["0", "1", "2", "3"]
    assert second["next_cursor"] is None
    assert api.get(URL, {"cursor": "x"}).json()["detail"][0]["loc"] == ["query", "cursor"]


def test_one_invalid_learning_stores_none(api):
    response = api.put(URL, {"learnings": [RULE, RULE | {"kind": "rule"}]})

    assert (response.status_code, response.json()["detail"][0]["loc"]) == (422, ["body", "learnings", 1, "kind"])
    assert api.get(URL).json()["learnings"] == []

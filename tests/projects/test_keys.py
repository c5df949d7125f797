from io import StringIO

from django.core.management import call_command
from rest_framework.test import APIClient

from apps.projects.services import create_key, find_key, revoke_key
from tests.sources import Source


def calling_with(key):
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {key}")
    client.default_format = "json"
    return client


def test_a_limited_key_sends_but_cannot_read(project, api):
    call_command("createkey", "--limited", stdout=(printed := StringIO()), stderr=StringIO())
    limited = calling_with(printed.getvalue().strip())
    messages = [{"role": "User", "content": "Hello"}, {"role": "Agent", "content": "Hi"}]

    sent = [
        limited.post(
            "/api/publish_interaction", {"user_id": "u", "session_id": "s", "interaction_data_list": messages}
        ),
        limited.post("/api/evaluations/results", {"results": [{"session_id": "s", "is_success": True}]}),
        limited.put("/api/learnings", {"learnings": [{"kind": "agent_playbook", "id": "1", "title": "Be brief"}]}),
    ]

    assert [answer.json()["success"] for answer in sent] == [True] * 3
    assert limited.get("/api/sessions").json()["detail"]["code"] == "limited_key"
    assert "limited key" in limited.get("/api/get_config").json()["detail"]
    assert "Hello" in api.get("/api/sessions").text


def test_a_key_that_doubles_as_an_exporters_token_is_revoked_there_too(project, api):
    key = create_key(project, name="Agent", scope="limited")
    path = Source(api, {"provider": "otel", "api_key": key}).stream["ingest_path"]
    assert calling_with(key).post(path, {}).status_code == 200

    revoke_key(find_key(key))

    assert calling_with(key).post(path, {}).status_code == 401

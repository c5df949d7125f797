import secrets

from apps.core.background import run_due_work

ERASURES, SETTINGS = "/api/privacy/erasures", "/api/privacy/settings"


def secret():
    """A word that no earlier test has left in the database's files."""
    return f"w{secrets.token_hex(6)}"


def erase(api, **ids):
    """To its end."""
    started = api.post(ERASURES, ids)
    assert started.status_code == 202, started.content
    run_due_work()
    receipt = api.get(f"{ERASURES}/{started.json()['id']}").json()
    assert receipt["status"] == "complete"
    return receipt


def publish(api, user, session, text="Hello", reply=None, **fields):
    items = [{"role": "User", "content": text}, {"role": "Agent", "content": "Hi", **(reply or {})}]
    body = {"user_id": user, "session_id": session, "interaction_data_list": items, "session_finished": True, **fields}
    response = api.post("/api/publish_interaction", body)
    assert response.status_code == 200, response.content
    return response.json()


def sessions(project):
    return set(project.sessions.values_list("user_id", "session_id"))

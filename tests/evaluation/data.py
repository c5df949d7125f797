"""Builds sessions through admission, as every way in does."""

from apps.conversations.admission import admit
from apps.conversations.models import Session
from apps.conversations.turns import LearningUse, NewMessage, NewTurn
from apps.core.hashing import hash64
from apps.core.times import DAY, from_iso
from apps.evaluation.outcomes.reported import report_outcomes

MONDAY = int(from_iso("2026-03-02"))
CHANNEL = 1


def rule(name, *, cited=False, text="", kind="agent_playbook"):
    return LearningUse(kind, name, cited=cited, title=f"Rule {name}", text=text)


def turn(session, at=MONDAY, question="Where is my order?", answer="It ships today.", *, user="u", **fields):
    origin = fields.pop("origin", f"{user}/{session}/{at}")
    reply = {name: fields.pop(name) for name in ("learnings", "shadow", "tool_calls") if name in fields}
    messages = [
        NewMessage(
            key=hash64(f"{origin}/{place}"), role=role, content=text, created_at=at, position=(at, 0, place), **extra
        )
        for place, (role, text, extra) in enumerate([("User", question, {}), ("Agent", answer, reply)])
    ]
    return NewTurn(origin=origin, user_id=user, session_id=session, created_at=at, messages=messages, **fields)


def store(project, *turns, **options):
    admit(project.pk, turns, channel=CHANNEL, **options)
    return Session.objects.get(project=project, user_id=turns[0].user_id, session_id=turns[0].session_id)


def outcomes(project, name, successes, failures=0, *, at=MONDAY, result=None, **fields):
    """Sessions with reported outcomes."""
    ids = [f"{name}-{number}" for number in range(successes + failures)]
    store(project, *(turn(session, at, **fields) for session in ids))
    results = [{"session_id": id, "is_success": number < successes, **(result or {})} for number, id in enumerate(ids)]
    report_outcomes(project.pk, results)


def overview(api, start=MONDAY, end=MONDAY + 7 * DAY - 1, **body):
    response = api.post("/api/get_evaluation_overview", {"from_ts": start, "to_ts": end, "bucket": "day", **body})
    assert response.status_code == 200, response.content
    return response.json()


def results(api, **body):
    return api.post("/api/get_agent_success_evaluation_results", body).json()["agent_success_evaluation_results"]

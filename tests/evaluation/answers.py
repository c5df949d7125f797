"""What a stand-in model answers, and ways to watch the judging."""

import json
from concurrent.futures import ThreadPoolExecutor

from django.db import connection

from apps.core.background import run_due_work
from apps.evaluation.figures.scope import Scope
from apps.evaluation.ledger import State
from tests.standins.model import plainest

SUCCESS = {"is_success": True, "number_of_correction_per_session": 0}
FAILURE = {**SUCCESS, "is_success": False, "failure_type": "wrong_tool", "failure_reason": "It searched the web."}


def agreeable(call):
    if "is_success" in call.fields:
        return FAILURE if "broken" in call.user else SUCCESS
    if "better_request" in call.fields:
        replies = [line for line in evidence(call) if "reply" in line]
        best = next((str(line["reply"]) for line in replies if "good" in line["text"]), "tie")
        return {"better_request": best, "is_significantly_better": best != "tie", "comparison_reason": "It is right."}
    return plainest(call.schema)


def evidence(call):
    return [json.loads(line) for line in call.user.split("\n") if line]


def calls_for(model, field):
    return [call for call in model.calls if f'"{field}"' in json.dumps(call.schema)]


def judge_with_retries(clock):
    for _ in range(9):
        run_due_work()
        clock.shift(61)


def states(project):
    """The state of each session by its id."""
    return {s.session_id: state.value for state in State for s in Scope(project).find(state=state)}


def grade(api, session="s", **body):
    response = api.post("/api/evaluations/grade_on_demand", {"session_id": session, "agent_version": "v1", **body})
    assert response.status_code == 200, response.content
    return response.json()


def in_threads(*actions):
    """Each with a database connection of its own."""

    def run(action):
        try:
            return action()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(run, actions))

"""Reflexio's Python client, unchanged, against the real server. It needs Python 3.12, in an environment of its own:

python3.12 -m venv ENV
ENV/bin/pip install --no-deps reflexio-ai==0.2.32
ENV/bin/pip install pydantic requests aiohttp python-dotenv
REFLEXIO_PYTHON=ENV/bin/python pytest tests/e2e/test_reflexio_client.py
"""

import json
import os
import subprocess
import threading
import time
from pathlib import Path

import pytest

from tests.server import wait_for
from tests.standins.model import ModelStandIn, plainest

pytestmark = pytest.mark.skipif(not os.environ.get("REFLEXIO_PYTHON"), reason="REFLEXIO_PYTHON is not set")

RULE = {"kind": "agent_playbook", "learning_id": "7"}


class Reflexio:
    def __init__(self, process):
        self.process = process

    def send(self, value):
        print(json.dumps(value), file=self.process.stdin, flush=True)

    def __getattr__(self, method):
        def call(**arguments):
            self.send([method, arguments])
            result = json.loads(self.process.stdout.readline())
            if "error" in result:
                raise RuntimeError(result["error"])
            return result["value"]

        return call


@pytest.fixture
def model():
    with ModelStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def reflexio(turnlight, model):
    turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
    api = turnlight.start().api()
    api.put("/api/learnings", json={"learnings": [RULE | {"text": "Give a date."}]}).raise_for_status()
    command = [os.environ["REFLEXIO_PYTHON"], "-I", Path(__file__).with_name("reflexio_driver.py")]
    # An empty environment, so that no proxy or address of the developer's is used.
    environment = {"HOME": str(turnlight.home)}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
    ) as process:
        client = Reflexio(process)
        client.send([turnlight.url, api.headers["Authorization"].removeprefix("Bearer ")])
        yield client


def publish(reflexio, session_id, **options):
    reply = {"role": "Agent", "content": "It ships today.", "retrieved_learnings": [RULE]}
    interactions = [{"role": "User", "content": "Where is my order?"}, reply]
    return reflexio.publish_interaction(
        user_id="ana", session_id=session_id, interactions=interactions, agent_version="v1", **options
    )


def test_it_publishes_grades_and_reads_both_lists(reflexio):
    published = publish(reflexio, "finished", session_finished=True, wait_for_response=True)
    assert (published["success"], published["warnings"]) == (True, [])
    (automatic,) = wait_for(
        lambda: reflexio.get_retrieved_learning_evaluation_results(session_id="finished")["results"]
    )
    assert (automatic["learning_id"], automatic["is_relevant"]) == ("7", True)

    publish(reflexio, "open")
    graded, again = (reflexio.grade_on_demand(session_id="open", agent_version="v1") for _ in range(2))

    assert (graded["cached"], graded["retrieved_learning_status"]) == (False, "complete")
    assert again == graded | {"cached": True}
    assert reflexio.grade_on_demand(session_id="unknown", agent_version="v1")["skipped_reason"] == "NO_REQUESTS"
    results = reflexio.get_agent_success_evaluation_results(agent_version="v1")["agent_success_evaluation_results"]
    assert {result["session_id"]: result["is_success"] for result in results} == {"finished": True, "open": True}
    assert graded["result_id"] in [result["result_id"] for result in results]


def test_it_gets_sets_and_updates_the_config(reflexio):
    config = reflexio.get_config()
    config["agent_success_config"] |= {"success_definition_prompt": "A date was given.", "sampling_rate": 0.5}

    assert reflexio.set_config(config=config)["success"]
    assert reflexio.update_config(partial={"agent_context_prompt": "A shop's assistant."})["success"]

    assert reflexio.get_config() == config | {"agent_context_prompt": "A shop's assistant."}


def test_it_starts_polls_and_cancels_a_regenerate_job(reflexio, model):
    go_on = threading.Event()
    model.answer = lambda call: go_on.wait(60) and plainest(call.schema)
    for number in range(3):
        publish(reflexio, f"s{number}")
    window = {"from_ts": 0, "to_ts": int(time.time()) + 60}

    def status(job):
        return reflexio.get_evaluation_regeneration_status(job_id=job["job_id"])

    held = reflexio.regenerate_evaluations(**window)
    assert (held["total"], status(held)["status"], status(held)["finished_at"]) == (3, "running", None)
    with pytest.raises(RuntimeError, match="409"):
        reflexio.regenerate_evaluations(**window)
    assert reflexio.cancel_evaluation_regeneration(job_id=held["job_id"]) == {"status": "cancelled"}
    go_on.set()
    wait_for(lambda: status(held)["status"] == "cancelled")

    second = reflexio.regenerate_evaluations(**window)
    wait_for(lambda: status(second)["status"] == "completed")
    assert (status(second)["completed"], status(second)["failed"]) == (3, 0)

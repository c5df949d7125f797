"""Thousands of records through a real server that is killed, from providers that keep failing."""

import os
import threading
import time
from contextlib import suppress

import httpx2
import pytest

from apps.core.times import HOUR
from tests.connections.providers.support import SERVERS
from tests.imports.test_otlp import OTEL, request_body, span
from tests.server import wait_for
from tests.sources import TOKEN, Source, add_turn, mapping

RECORDS = int(os.environ.get("CRASH_RECORDS", 20_000))
SESSIONS = 3_001


def conversations(turnlight):
    return {one["session_id"]: [message["content"] for message in one["messages"]] for one in turnlight.export()}


def whole(numbers, question, answer):
    sessions = {}
    for number in numbers:
        sessions.setdefault(f"s{number % SESSIONS}", []).extend([f"{question}{number}", f"{answer}{number}"])
    return sessions


@pytest.mark.parametrize("provider", ["braintrust", "langfuse", "langsmith"])
def test_a_backfill_under_faults_and_kill_9_ends_as_a_clean_run_would(turnlight, provider):
    with SERVERS[provider]() as server:
        start = int(time.time()) - 100 * HOUR
        for number in range(RECORDS):
            add_turn(server, f"r{number}", start + number * 15, session=f"s{number % SESSIONS}")
        turnlight.env["TURNLIGHT_ALLOWED_PRIVATE_HOSTS"] = server.host
        source = Source(turnlight.start().api(), server.connection_body)
        revision = source.validate(mapping())
        server.chaos(0.3, seed=7)
        source.call(
            "POST", f"{source.path}/activate", {"revision": 1, "mapping_revision": revision, "operation_key": "k"}
        )
        source.change("PUT", "backfill-limit", message_limit=None)

        wait_for(lambda: source.counts().get("imported", 0) > RECORDS / 5, interval=0.05)
        assert source.status()["backfill"]["state"] == "running"
        turnlight.crash()
        turnlight.start()
        wait_for(lambda: source.status()["backfill"]["state"] == "complete", timeout=200, interval=0.5)

    assert source.counts() == {"imported": RECORDS}
    assert source.status()["counts"]["messages"] == 2 * RECORDS
    assert conversations(turnlight) == whole(range(RECORDS), "Question r", "Answer r")


def test_every_batch_answered_200_survives_kill_9(turnlight):
    source = Source(turnlight.start().api(), OTEL)
    batches = [range(first, first + 500) for first in range(1, RECORDS, 500)]
    acknowledged = []

    def push(batch):
        body = request_body([span(number, session=f"s{number % SESSIONS}") for number in batch])
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        assert source.client.post(source.stream["ingest_path"], content=body, headers=headers).status_code == 200
        acknowledged.append(batch)

    def push_until_refused():
        with suppress(httpx2.TransportError):
            for batch in batches[1:]:
                push(batch)

    push(batches[0])
    source.activate(mapping())
    pusher = threading.Thread(target=push_until_refused)
    pusher.start()
    wait_for(lambda: len(acknowledged) >= len(batches) // 3, interval=0.01)
    turnlight.crash()
    pusher.join()
    turnlight.start()

    # An exporter resends what was not acknowledged, which may have been stored all the same, and nothing else.
    assert len(acknowledged) < len(batches)
    for batch in batches[len(acknowledged) :]:
        push(batch)
    wait_for(lambda: not source.counts().get("pending"), timeout=200, interval=0.5)

    assert source.counts() == {"imported": RECORDS}
    assert conversations(turnlight) == whole(range(1, RECORDS + 1), "Q", "A")

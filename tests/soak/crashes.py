"""Two web processes and three workers on one PostgreSQL, under traffic, random kill -9 and crashes of the database.

    SOAK_SECONDS=120 SOAK_SEED=1 pytest -s tests/soak/crashes.py

Each process has a home of its own, as on a machine of its own. A client sends a request again until it is
acknowledged, and never afterwards. The run fails unless every session is then whole and has exactly one verdict.
"""

import json
import os
import random
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2
import pytest

from config.keys import new_encryption_key, new_secret_key
from tests.server import COMMAND, Turnlight, wait_for
from tests.soak.cluster import Cluster
from tests.soak.traffic import Publish, Push, Upload, stored
from tests.standins.model import ModelStandIn

SECONDS_BETWEEN_KILLS = (3, 9)
DATABASE_CRASHES = 2
PAUSES = {Push: 0.4, Upload: 1.5, Publish: 0.15}


class Machine:
    def __init__(self, home, env, *, web):
        self.home, self.web, self.process = home, web, None
        self.env = os.environ | env | {"TURNLIGHT_HOME": str(home)}
        self.log = home.with_suffix(".log")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"

    def keep_running(self):
        """As a supervisor would: a start fails while the database is down."""
        if not self.process or self.process.poll() is not None:
            arguments = ["serve", "--no-worker", "--port", str(self.port)] if self.web else ["worker"]
            with self.log.open("a") as log:
                self.process = subprocess.Popen(
                    [*COMMAND, *arguments], env=self.env, stdout=log, stderr=log, start_new_session=True
                )

    def kill(self):
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def is_healthy(self):
        with suppress(httpx2.TransportError):
            return httpx2.get(f"{self.url}/healthz", trust_env=False).status_code == 200


def keep_sending(way, clients, stop, answers):
    """The numbers of the requests that were acknowledged."""
    number = 0
    while not stop.wait(PAUSES[type(way)]):
        number += 1
        while True:
            try:
                status = way.send(random.choice(clients), number).status_code
            except httpx2.TransportError:
                status = "no answer"
            answers[type(way).__name__, status] += 1
            if status in (200, 201):
                break
            assert status in (503, "no answer"), status
            time.sleep(0.2)
    return range(number + 1)


def wreak_havoc(machines, cluster, seconds, dice):
    started, done = time.monotonic(), Counter()
    crashes = [seconds * (one + dice.uniform(0.3, 0.7)) / DATABASE_CRASHES for one in range(DATABASE_CRASHES)]
    while (elapsed := time.monotonic() - started) < seconds:
        if crashes and elapsed > crashes[0]:
            del crashes[0]
            cluster.crash()
            time.sleep(dice.uniform(1, 8))
            cluster.start()
            done["database crashes"] += 1
        else:
            (victim := dice.choice(machines)).kill()
            done["web kills" if victim.web else "worker kills"] += 1
        for machine in machines:
            machine.keep_running()
        time.sleep(dice.uniform(*SECONDS_BETWEEN_KILLS))
    return done


def judge(call):
    time.sleep(0.3)
    return {"is_success": True, "number_of_correction_per_session": 0}


@pytest.mark.timeout(0)
def test_everything_acknowledged_is_stored_once_and_judged_once():
    seconds, seed = os.environ.get("SOAK_SECONDS", 120), os.environ.get("SOAK_SEED", 1)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="turnlight-soak-")))
        cluster = stack.enter_context(Cluster(folder))
        model = stack.enter_context(ModelStandIn(judge))
        env = {
            "DATABASE_URL": cluster.url,
            "TURNLIGHT_SECRET_KEY": new_secret_key(),
            "TURNLIGHT_ENCRYPTION_KEYS": new_encryption_key(),
            "TURNLIGHT_JUDGE_URL": model.base_url,
            "TURNLIGHT_JUDGE_MODEL": model.name,
            "TURNLIGHT_QUIET_SECONDS": "0",
            "TURNLIGHT_LOG_FORMAT": "json",
        }
        machines = [Machine(folder / f"machine-{number}", env, web=number < 2) for number in range(5)]
        for machine in machines:
            stack.callback(machine.kill)
            machine.keep_running()  # All at once on an empty database, so they race to migrate it.
        wait_for(lambda: all(machine.is_healthy() for machine in machines[:2]), timeout=300, interval=1)
        assert all(machine.process.poll() is None for machine in machines)

        console = Turnlight(folder / "console")
        console.env |= env
        console.url = machines[0].url
        api = console.api()
        ways = [way(api) for way in PAUSES]
        clients = [httpx2.Client(base_url=one.url, headers=api.headers, trust_env=False) for one in machines[:2]]
        stop, answers = threading.Event(), Counter()
        with ThreadPoolExecutor() as threads:
            senders = [threads.submit(keep_sending, way, clients, stop, answers) for way in ways]
            try:
                havoc = wreak_havoc(machines, cluster, float(seconds), random.Random(int(seed)))
            finally:
                stop.set()
                wait_for(lambda: [one.keep_running() for one in machines] and all(one.done() for one in senders))
        expected = {}
        for way, sender in zip(ways, senders, strict=True):
            expected |= way.expected(sender.result())

        calm = time.monotonic()
        settled = "SELECT count(*) FILTER (WHERE judging <> '') FROM conversations_session"
        with suppress(AssertionError):  # The checks below say what is missing.
            wait_for(lambda: cluster.rows(settled) >= [(len(expected),)], timeout=400, interval=1)
        caught_up = time.monotonic() - calm
        lines = [line for machine in machines for line in machine.log.read_text().splitlines()]
        logged = [json.loads(line) for line in lines if line.startswith("{")]
        print(f"Havoc: {dict(havoc)}\nAnswers: {dict(sorted(answers.items(), key=str))}")
        print(f"Log lines: {dict(Counter(one.get('outage') or one.get('error') or one['logger'] for one in logged))}")
        print(
            f"{len(expected):,} sessions, {sum(map(len, expected.values())) // 2:,} turns, {len(model.calls):,} calls"
        )

        assert stored(console) == expected
        assert cluster.rows("SELECT judging, count(*) FROM conversations_session GROUP BY 1") == [
            ("done", len(expected))
        ]
        verdicts = "SELECT count(*), count(DISTINCT session_id), count(outcome_of_id) FROM evaluation_verdict"
        assert cluster.rows(verdicts) == [(len(expected),) * 3], cluster.rows(verdicts)
        for way, sender in zip(ways[:2], senders, strict=False):
            assert way.source.counts() == {"imported": sum(len(way.turns(number)) for number in sender.result())}
        assert not (faults := {one["traceback"] for one in logged if "traceback" in one}), "\n\n".join(faults)
        assert not [path for machine in machines for path in machine.home.iterdir()]
        print(f"Everything was stored once and judged once, {caught_up:.0f} s after the last request.")

"""Sessions judged a second, with 32 calls in flight to a model that takes one second to answer."""

import json
import time

from tests.benchmarks.rig import Figure, installation, peer_module
from tests.server import wait_for
from tests.standins.model import ModelStandIn

JUDGED = 1_500


def figures():
    yield Figure("Judging", judging_rate(JUDGED), "sessions/s", f"{JUDGED:,} sessions, from the first call")


def shapes():
    yield Figure("Judging, with 50,000 sessions waiting", judging_rate(50_000), "sessions/s", f"the first {JUDGED:,}")


def judging_rate(waiting):
    workload, calls = peer_module("workload"), []

    def answer(call):
        calls.append(time.perf_counter())
        time.sleep(1)
        return {"is_success": True, "number_of_correction_per_session": 0}

    def judged():
        return api.post("/api/get_evaluation_overview", json=window).json()["coverage"]["judged"]

    with ModelStandIn(answer) as model, installation() as turnlight:
        path = turnlight.home / "rows.jsonl"
        with path.open("w") as file:
            for row in workload.braintrust_spans(workload.sessions(waiting)):
                del row["metadata"]["reflexio"]  # Learnings have judges of their own, which would share the 32 calls.
                print(json.dumps(row), file=file)
        turnlight.run("import", path)
        api, window = turnlight.api(), workload.overview_request()
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        turnlight.start()
        wait_for(lambda: len(calls) >= JUDGED, timeout=JUDGED / 5)
        time.sleep(1)
        wait_for(lambda: judged() >= JUDGED)
        return JUDGED / (time.perf_counter() - calls[0])

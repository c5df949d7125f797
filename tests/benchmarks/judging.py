"""Sessions judged a second by the real server, against a model that takes one second to answer.

python -m tests.benchmarks.judging [SESSIONS]
"""

import json
import sys
import tempfile
import time

from tests.benchmarks.ingest import span
from tests.server import Turnlight, wait_for
from tests.standins.model import ModelStandIn

WARM_UP = 200
"""The number of calls in flight starts at one and grows, so the first calls are left out."""


def main(sessions=1_000):
    sessions, calls = int(sessions), []

    def answer(call):
        calls.append(time.perf_counter())
        time.sleep(1)
        return {"is_success": True, "number_of_correction_per_session": 0}

    with ModelStandIn(answer) as model, tempfile.TemporaryDirectory() as home, Turnlight(home) as turnlight:
        path = turnlight.home / "rows.jsonl"
        path.write_text("".join(json.dumps(span(number, 1)) + "\n" for number in range(3 * sessions)))
        turnlight.run("import", path)
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        turnlight.start()
        wait_for(lambda: len(calls) >= sessions, timeout=sessions)
    rate = (sessions - WARM_UP) / (calls[sessions - 1] - calls[WARM_UP - 1])
    print(f"{rate:.1f} sessions a second, after a warm-up of {calls[WARM_UP - 1] - calls[0]:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])

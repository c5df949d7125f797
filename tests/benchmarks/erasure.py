"""Erasing one user from a large project, while an agent goes on publishing."""

import json
import time

from tests.benchmarks.meter import Meter, wait_until_indexed
from tests.benchmarks.rig import Figure, installation, milliseconds
from tests.sources import mapping, row

RECORDS, USERS = 200_000, 1_000
ERASED, WORD = "customer-7", "qzvjxkwpyfb"
ERASURES = "/api/privacy/erasures"


def records():
    """Four to a session. One in ten is held, and the purge has to read each of those."""
    for number in range(RECORDS):
        ids = {"user_id": f"customer-{number // 4 % USERS}", "session_id": f"s{number // 4}"}
        text = f"Order {number * 7919} has not arrived yet, and I would like to know where it is."
        text += f" {WORD}" * (ids["user_id"] == ERASED)
        yield row(f"r{number}", number % 4, metadata=ids, input=text, output=text if number % 10 else None)


def figures():
    with installation() as turnlight:
        rows, definition = turnlight.home / "rows.jsonl", turnlight.home / "mapping.json"
        rows.write_text("".join(json.dumps(record) + "\n" for record in records()))
        definition.write_text(json.dumps(mapping()))
        turnlight.run("import", rows, "--mapping", definition)
        api = turnlight.start().api()
        wait_until_indexed(turnlight)
        assert _files_have_the_word(turnlight) or "DATABASE_URL" in turnlight.env
        waits = []
        with Meter(turnlight) as meter:
            started = time.perf_counter()
            receipt = api.post(ERASURES, json={"user_id": ERASED}).json()
            answered = time.perf_counter() - started
            while api.get(f"{ERASURES}/{receipt['id']}").json()["status"] != "complete":
                waits.append(milliseconds(lambda: _publish(api)))
                time.sleep(0.2)
        assert receipt["sessions"] == RECORDS // 4 // USERS and not _files_have_the_word(turnlight)
        yield Figure(f"Erasing {receipt['sessions']} sessions: the answer", answered * 1000, "ms")
        yield Figure(f"Complete, among {RECORDS:,} records", meter.seconds, "s", f"{meter.cpu_seconds:.1f} CPU-seconds")
        yield Figure("The slowest publish meanwhile", max(waits), "ms", f"of {len(waits)}")
        yield Figure("turnlight vacuum", milliseconds(lambda: turnlight.run("vacuum")) / 1000, "s")


def _files_have_the_word(turnlight):
    """SQLite's. The search index stores a term without the letters that it shares with the one before."""
    return any(WORD[2:].encode() in path.read_bytes() for path in turnlight.home.glob("*.db*"))


def _publish(api):
    body = {"user_id": "other", "session_id": "s", "interaction_data_list": [{"role": "User", "content": "Hi"}]}
    api.post("/api/publish_interaction", json=body).raise_for_status()

"""Times the ways in, through the real command, and reports each process's peak memory.

    python -m tests.benchmarks.ingest file|backfill|otlp RECORDS [SPANS_PER_TRACE]

Set DATABASE_URL to a PostgreSQL server to measure on it.
"""

import json
import random
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

from apps.core.times import from_iso, to_iso
from tests.server import Turnlight, wait_for
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.server import Reply

WORDS = [
    f"{a}{b}{c}" for a in ("re", "de", "con", "in", "") for b in ("fund", "liver", "form", "port") for c in "aeiost"
]
_random = random.Random(0)
TEXTS = [" ".join(_random.choices(WORDS, k=55)) for _ in range(997)]
START, SPACING = int(time.time()) - 29 * 86_400, 2


def span(number, per_trace):
    """About 1.4 KB as JSON. Three traces make a session, and each turn names three of 200 learnings."""
    turn, place = divmod(number, per_trace)
    trace, moment = f"{turn * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128 or 1:032x}", START + number * SPACING
    learnings = [{"kind": "agent_playbook", "learning_id": str((turn * 7 + 61 * k) % 200)} for k in range(3)]
    ids = {"user_id": f"user-{turn // 9}", "session_id": f"session-{turn // 3}", "agent_version": "v1"}
    return {
        "id": f"{trace}-{place}",
        "span_id": f"{place + 1:016x}",
        "root_span_id": trace,
        "span_parents": [f"{1:016x}"] if place else None,
        "created": to_iso(moment),
        "input": TEXTS[number % 997],
        "output": TEXTS[number * 31 % 991],
        "metadata": {} if place else {**ids, "environment": "web", "reflexio": {"retrieved_learnings": learnings}},
        "span_attributes": {"name": "lookup", "type": "tool"} if place else {"name": "turn", "type": "task"},
        "metrics": {"start": moment, "end": moment + 1},
    }


class Generated(BraintrustStandIn):
    """Makes up the rows of a window as they are asked for, so that a million cost no memory."""

    def __init__(self, records, per_trace):
        super().__init__()
        self.records, self.per_trace, self.busy = records, per_trace, 0

    def route(self, request):
        bounds = re.findall(r"\d{4}-[\d-]+T[\d:.]+Z", request.body.decode())
        if not bounds:
            return super().route(request)
        began, query = time.perf_counter(), request.json()["query"]
        low, high = (min(self.records, max(0, int(-((START - from_iso(one)) // SPACING)))) for one in bounds)
        high = int(query["cursor"] or high)
        stop = max(low, high - query["limit"])
        rows = [span(number, self.per_trace) for number in range(high - 1, stop - 1, -1)]
        body = json.dumps({"data": rows, "cursor": str(stop) if stop > low else None}).encode()
        self.busy += time.perf_counter() - began
        return Reply(body)


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def import_file(turnlight, records, per_trace):
    path = turnlight.home / "rows.jsonl"
    with path.open("w") as file:
        file.writelines(json.dumps(span(number, per_trace)) + "\n" for number in range(records))
    turnlight.run("createkey")
    began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    assert f"{records // per_trace:,} imported" in turnlight.run("import", path).stdout
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (
        seconds,
        f"{path.stat().st_size / 2**20:,.0f} MiB file, {cpu:.1f} CPU s, peak {after.ru_maxrss / 1024:.0f} MiB",
    )


def backfill(turnlight, records, per_trace):
    from tests.sources import Source, mapping

    with Generated(records, per_trace) as server:
        turnlight.env["TURNLIGHT_ALLOWED_PRIVATE_HOSTS"] = server.host
        source = Source(turnlight.start().api(), server.connection_body).activate(mapping())
        began, server.busy = time.perf_counter(), 0
        source.change("PUT", "backfill-limit", message_limit=None)
        pause = max(0.2, records / 100_000)
        wait_for(lambda: source.status()["backfill"]["state"] == "complete", timeout=7_200, interval=pause)
        seconds = time.perf_counter() - began - server.busy
    assert source.counts()["imported"] == records // per_trace
    return seconds, f"without the stand-in's {server.busy:.1f} s, worker peak {peak_mib(turnlight.process.pid):.0f} MiB"


def otlp(turnlight, records, per_trace):
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    from tests.sources import TOKEN, Source, mapping

    def encoded(numbers):
        request = ExportTraceServiceRequest()
        spans = request.resource_spans.add().scope_spans.add().spans
        for row in (span(number, per_trace) for number in numbers):
            one = spans.add(name=row["span_attributes"]["name"], trace_id=bytes.fromhex(row["root_span_id"]))
            one.span_id, one.parent_span_id = (
                bytes.fromhex(row["span_id"]),
                bytes.fromhex("".join(row["span_parents"] or "")),
            )
            one.start_time_unix_nano, one.end_time_unix_nano = (row["metrics"][key] * 10**9 for key in ("start", "end"))
            for key, value in {"input.value": row["input"], "output.value": row["output"], **row["metadata"]}.items():
                one.attributes.add(key=key).value.string_value = value if isinstance(value, str) else json.dumps(value)
        return request.SerializeToString()

    def push(body):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/x-protobuf"}
        source.client.post(source.stream["ingest_path"], content=body, headers=headers).raise_for_status()

    bodies = [encoded(range(first, min(records, first + 500))) for first in range(0, records, 500)]
    source = Source(turnlight.start().api(), {"provider": "otel", "api_key": TOKEN})
    push(encoded(range(per_trace)))
    source.activate(mapping(version=3))
    began = time.perf_counter()
    for body in bodies:
        push(body)
    acknowledged = time.perf_counter() - began
    wait_for(lambda: not source.counts().get("pending"), timeout=7_200, interval=0.2)
    seconds = time.perf_counter() - began
    assert source.counts()["imported"] == records // per_trace
    return (
        seconds,
        f"all acknowledged after {acknowledged:.1f} s, worker peak {peak_mib(turnlight.process.pid):.0f} MiB",
    )


def main(way, records, per_trace=1):
    import os

    import django

    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory() as home, Turnlight(home) as turnlight:
        seconds, detail = {"file": import_file, "backfill": backfill, "otlp": otlp}[way](
            turnlight, int(records), int(per_trace)
        )
    print(f"{way}: {int(records):,} records in {seconds:.1f} s, {int(records) / seconds:,.0f} a second; {detail}")


if __name__ == "__main__":
    main(*sys.argv[1:])

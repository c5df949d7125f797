"""Times OTLP push, file import and provider backfill on the peers' workload. Mappings are the ones proposed."""

import itertools
import json
import re
from bisect import bisect_left
from collections import Counter
from functools import partial

from apps.core.times import from_iso, to_iso
from tests.benchmarks.meter import Meter, growth, wait_until_indexed
from tests.benchmarks.rig import installation, median_of, peer_module
from tests.benchmarks.traffic import SHAPES
from tests.server import wait_for
from tests.sources import BASE, TOKEN, Source
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.server import Reply

POLL_SECONDS = 0.1


class ReadyPages(BraintrustStandIn):
    """Holds rows that are encoded already, oldest first, so that serving them takes next to no time."""

    def __init__(self, records):
        super().__init__()
        dated = sorted((from_iso(record["created"]), json.dumps(record).encode()) for record in records)
        self.times, self.rows = zip(*dated, strict=True)

    def route(self, request):
        if not (bounds := re.findall(r"\d{4}-[\d-]+T[\d:.]+Z", request.body.decode())):
            return super().route(request)
        query = request.json()["query"]
        low, high = (bisect_left(self.times, from_iso(bound)) for bound in bounds)
        high = int(query["cursor"] or high)
        stop = max(low, high - query["limit"])
        cursor = b'"%d"' % stop if stop > low else b"null"
        return Reply(b'{"data":[%s],"cursor":%s}' % (b",".join(self.rows[stop:high][::-1]), cursor))


def as_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def check_arrival(turnlight, records):
    """The export has each record's two texts in the right session, and nothing else."""
    sent = Counter((row["metadata"]["session_id"], row[side]) for row in records for side in ("input", "output"))
    stored = Counter((one["session_id"], each["content"]) for one in turnlight.export() for each in one["messages"])
    assert stored == sent, f"{(sent - stored).total():,} messages missing, {(stored - sent).total():,} unexpected"


def push(source, body):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/x-protobuf"}
    source.client.post(source.stream["ingest_path"], content=body, headers=headers).raise_for_status()


def wait_until_imported(source, count):
    wait_for(lambda: source.counts().get("imported") == count, timeout=3_600, interval=POLL_SECONDS)


def otlp_push(count):
    otlp = peer_module("otlp")
    sample, records = otlp.records(30, seed=2), otlp.records(count)
    bodies = otlp.batches(records)
    with installation() as turnlight:
        source = Source(turnlight.start().api(), {"provider": "otel", "api_key": TOKEN})
        push(source, otlp.encode(sample))
        wait_until_imported(source.activate(), len(sample))
        with Meter(turnlight) as meter:
            for body in bodies:
                push(source, body)
            wait_until_imported(source, len(sample) + count)
        turnlight.stop()
        check_arrival(turnlight, sample + records)
    return meter


def file_import(count):
    records = peer_module("otlp").records(count)
    with installation() as turnlight:
        path = turnlight.home / "rows.jsonl"
        path.write_bytes(as_lines(records))
        turnlight.run("createkey")
        with Meter(turnlight) as meter:
            turnlight.run("import", path)
        check_arrival(turnlight, records)
    return meter


def backfill(count):
    workload, records = peer_module("workload"), peer_module("otlp").records(count)
    start, end = workload.WINDOW_START, workload.WINDOW_END
    with ReadyPages(records) as server, installation(TURNLIGHT_ALLOWED_PRIVATE_HOSTS=server.host) as turnlight:
        source = Source(turnlight.start().api(), server.connection_body)
        source.sample = partial(source.sample, sample_window={"start": to_iso(start), "end": to_iso(end)})
        body = {"mapping_revision": source.validate(), "revision": source.stream["revision"], "operation_key": "first"}
        body |= {"history_start": start, "history_end": end}
        with Meter(turnlight) as meter:
            source.call("POST", f"{source.path}/activate", body)
            source.change("PUT", "backfill-limit", message_limit=None)
            wait_for(lambda: source.status()["backfill"]["state"] == "complete", timeout=3_600, interval=POLL_SECONDS)
        turnlight.stop()
        check_arrival(turnlight, records)
    return meter


def upload(source, content):
    source.client.post(f"{BASE}{source.path}/files", files={"file": ("rows.jsonl", content)}).raise_for_status()


def uploaded_shape(turnlight, client, shape, count, seed):
    """Times an upload to an active source until its sessions have been indexed. Returns the meter and the bytes."""
    make, definition, _, messages_per_record = SHAPES[shape]
    sample, records = make(30, seed + 1_000), make(count, seed)
    source = Source(client)
    upload(source, as_lines(sample))
    source.activate(definition)
    content = as_lines(records)
    with Meter(turnlight) as meter:
        upload(source, content)
        wait_for(lambda: source.status()["backfill"]["state"] == "complete", timeout=3_600, interval=POLL_SECONDS)
        wait_until_indexed(turnlight)
    counts = source.status()["counts"]
    assert counts["messages"] == round((len(sample) + len(records)) * messages_per_record), counts
    return meter, len(content)


def figures():
    for run, name, count, unit in (
        (otlp_push, "OTLP push, until all can be queried", 20_000, "spans"),
        (file_import, "File import, the whole command", 60_000, "records"),
        (backfill, "Provider backfill", 30_000, "records"),
    ):
        yield median_of([run(count).rate(name, count, unit) for _ in range(3)])


def shapes(names=tuple(SHAPES)):
    with installation() as turnlight:
        client, seeds = turnlight.start().api(), itertools.count(1)
        for shape in names:
            small = SHAPES[shape][2]
            runs = [uploaded_shape(turnlight, client, shape, count, next(seeds)) for count in (small, 10 * small)]
            yield growth(f"Upload and indexing, {shape}", *[(meter, size / 2**20) for meter, size in runs], "MiB")
    for name, run in (("OTLP push", otlp_push), ("File import", file_import), ("Provider backfill", backfill)):
        yield growth(f"{name}, ten times the size", *[(run(count), count) for count in (20_000, 200_000)], "records")

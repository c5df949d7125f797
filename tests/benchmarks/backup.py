"""Times backup, restore and a scrape of the metrics, on the peers' workload with its search index complete."""

import os
import re
import statistics
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.benchmarks.ingest import as_lines, check_arrival
from tests.benchmarks.meter import Meter, wait_until_indexed
from tests.benchmarks.rig import Figure, installation, milliseconds, peer_module
from tests.server import COMMAND

RECORDS = 100_000


def timed(turnlight, *arguments):
    peak = 0
    with Meter(turnlight) as meter:
        process = subprocess.Popen([*COMMAND, *arguments], env=os.environ | turnlight.env, stdout=subprocess.DEVNULL)
        while process.poll() is None:
            with suppress(OSError, TypeError):
                peak = int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            time.sleep(0.05)
    assert process.returncode == 0
    note = f"{meter.cpu_seconds:.1f} CPU-seconds; {peak / 1024:.0f} MB of memory at most"
    return Figure(f"{arguments[0]}, {RECORDS:,} records", meter.seconds, "s", note)


def figures():
    records = peer_module("otlp").records(RECORDS)
    with installation(TURNLIGHT_METRICS_TOKEN="scraper") as turnlight:
        rows, copy = turnlight.home / "rows.jsonl", turnlight.home / "copy"
        rows.write_bytes(as_lines(records))
        turnlight.run("import", rows)
        wait_until_indexed(turnlight.start())
        with httpx2.Client(headers={"Authorization": "Bearer scraper"}, trust_env=False) as client:
            times = [milliseconds(lambda: client.get(f"{turnlight.url}/metrics").raise_for_status()) for _ in range(21)]
        yield Figure("scrape of /metrics, median", statistics.median(times), "ms")
        yield timed(turnlight, "backup", copy)
        yield Figure("size of the backup", copy.stat().st_size / 2**20, "MB")
        turnlight.stop()
        yield timed(turnlight, "restore", "--replace", copy)
        check_arrival(turnlight, records)

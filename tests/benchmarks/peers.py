"""The peers' figures for the same work, from their own benchmarks. The README in that folder has the set-up."""

import json
import subprocess
import sys

from tests.benchmarks.rig import PEERS, Figure

RUNS = (
    ("mlflow", "ingest", "--spans", "20000"),
    ("phoenix", "ingest", "--spans", "20000"),
    ("reflexio", "overview", "--sessions", "1000", "10000", "100000"),
    ("reflexio", "publish"),
    ("mlflow", "startup"),
    ("phoenix", "startup"),
    ("reflexio", "startup"),
)


def figures():
    for peer, *arguments in RUNS:
        command = [sys.executable, PEERS / f"{peer}_bench.py", *arguments]
        for line in subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines():
            for name, value, unit, *note in _comparable(json.loads(line)):
                yield Figure(f"{peer}: {name}", value, unit, *note)


def _comparable(result):
    cpu = f"{result.get('server_cpu_s')} CPU-s"
    match result:
        case {"figure": "otlp_ingest", "spans_per_s": rate}:
            yield "OTLP push", rate, "spans/s", cpu
        case {"figure": "overview", "source_sets": 0, "sessions": sessions, "median_s": seconds}:
            yield f"overview of {sessions:,} sessions", seconds * 1000, "ms", cpu
        case {"figure": "publish", "messages_per_request": 2 | 500 as size, "messages_per_s": rate}:
            yield f"publish, {size} messages a request", rate, "messages/s", cpu
        case {"figure": "startup", "database": "existing", "healthy_s": seconds, "idle_rss_mb": memory}:
            yield "restart to healthy", seconds, "s", cpu
            yield "idle memory, resident", memory, "MiB"
        case {"figure": "install", "size_mb": size, "version": version}:
            yield "install size", size, "MiB", f"version {version}"
        case {"figure": name, "spans": spans, "median_s": seconds}:
            yield f"{name.replace('_', ' ')}, {spans:,} spans", seconds * 1000, "ms", cpu

"""Start-up time, idle memory and install size."""

import statistics
import time
from pathlib import Path

from tests.benchmarks.rig import Figure, installation, milliseconds, peer_module
from tests.server import COMMAND

IDLE_SECONDS = 5


def figures():
    with installation() as turnlight:
        yield Figure("First start to healthy", milliseconds(turnlight.start) / 1000, "s", "makes the database")
        restarts = []
        for _ in range(3):
            turnlight.stop()
            restarts.append(milliseconds(turnlight.start) / 1000)
        yield Figure("Restart to healthy", statistics.median(restarts), "s", "median of 3")
        time.sleep(IDLE_SECONDS)
        pids = turnlight.pids()
        yield Figure("Idle memory, resident", _mebibytes(pids, "Rss:"), "MiB", f"sum over {len(pids)} processes")
        yield Figure("Idle memory, proportional", _mebibytes(pids, "Pss:"), "MiB", "shared pages counted once")
    environment = Path(COMMAND[0]).parents[1]
    yield Figure("Install size", peer_module("harness").megabytes(environment), "MiB", "without bytecode")


def _mebibytes(pids, field):
    lines = (line for pid in pids for line in Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines())
    return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

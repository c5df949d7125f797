"""What the benchmarks share: the peers' workload, a scratch installation, and the shape of a result."""

import importlib
import os
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.server import Turnlight

PEERS = Path(os.environ.get("PEERS") or Path(__file__).resolve().parents[3] / "shared" / "tools" / "peers")


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    note: str = ""

    def __str__(self):
        return f"{self.name:<64} {self.value:>10,.{0 if self.value >= 100 else 1}f} {self.unit:<12} {self.note}"


def median_of(figures):
    ranked = sorted(figures, key=lambda figure: figure.value)
    middle = ranked[len(ranked) // 2]
    return replace(middle, note=f"{middle.note}; runs from {ranked[0].value:,.0f} to {ranked[-1].value:,.0f}")


def peer_module(name):
    """`workload`, `otlp` or `harness`, from the folder that also measures the peers."""
    if not (PEERS / f"{name}.py").is_file():
        sys.exit(f"{PEERS} has no {name}.py. Set PEERS to the folder of the peer benchmarks.")
    if str(PEERS) not in sys.path:
        sys.path.append(str(PEERS))
    return importlib.import_module(name)


@contextmanager
def installation(**env):
    """An empty installation that is not yet started, on PostgreSQL if DATABASE_URL is set."""
    with tempfile.TemporaryDirectory(prefix="turnlight-benchmark-") as home, Turnlight(home) as turnlight:
        turnlight.env |= env
        yield turnlight


def milliseconds(call):
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def p95(values):
    return statistics.quantiles(values, n=20, method="inclusive")[-1]

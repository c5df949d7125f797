"""Wall-clock and CPU time of an installation, on Linux. A PostgreSQL server on this machine is counted too."""

import os
import sqlite3
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psycopg

from tests.benchmarks.rig import Figure
from tests.server import wait_for

_TICK = os.sysconf("SC_CLK_TCK")


class Meter:
    """Times a `with` block. Processes come and go, so they are sampled while it runs."""

    def __init__(self, turnlight):
        self._home = f"TURNLIGHT_HOME={turnlight.home}\0".encode()
        self._database = turnlight.env.get("DATABASE_URL", "").rpartition("/")[2].partition("?")[0].encode()
        self._is_ours, self._ticks = {}, {}

    def __enter__(self):
        self._before, self._done = self._sample(), threading.Event()
        self._sampler = threading.Thread(target=self._keep_sampling, daemon=True)
        self._sampler.start()
        self._started = time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds = time.perf_counter() - self._started
        self._done.set()
        self._sampler.join()
        self.cpu_seconds = self._sample() - self._before

    def rate(self, name, count, unit, note=""):
        note = f"{count:,} in {self.seconds:.1f} s; {count / self.cpu_seconds:,.0f} a CPU-second{note and '; '}{note}"
        return Figure(name, count / self.seconds, f"{unit}/s", note)

    def _keep_sampling(self):
        while not self._done.wait(0.1):
            self._sample()

    def _sample(self):
        for pid in (path.name for path in Path("/proc").iterdir() if path.name.isdigit()):
            with suppress(OSError):
                if self._is_ours.get(pid) is None:
                    # A process that has only just been forked may not show whose it is, so each gets a second look.
                    self._is_ours[pid] = self._belongs(pid) or (False if pid in self._is_ours else None)
                if self._is_ours[pid]:
                    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                    self._ticks[pid] = int(fields[11]) + int(fields[12])
        return sum(self._ticks.values()) / _TICK

    def _belongs(self, pid):
        if self._database and self._database in Path(f"/proc/{pid}/cmdline").read_bytes():
            return True
        with suppress(PermissionError):
            return self._home in Path(f"/proc/{pid}/environ").read_bytes()
        return False


def growth(name, small, large, unit):
    """Each size is a meter and an amount. At 1, a unit costs as much CPU time in the large run as in the small."""
    rates = [amount / meter.cpu_seconds for meter, amount in (small, large)]
    note = f"{small[1]:,.0f} and {large[1]:,.0f} {unit}, at {rates[0]:,.1f} and {rates[1]:,.1f} a CPU-second"
    return Figure(name, rates[0] / rates[1], "x unit cost", note)


def wait_until_indexed(turnlight):
    """Searches are exact whether or not the index has caught up, so only the database can tell when it has."""
    url = turnlight.env.get("DATABASE_URL")
    opened = psycopg.connect(url, autocommit=True) if url else sqlite3.connect(turnlight.home / "turnlight.db")
    with closing(opened) as database:
        wait_for(lambda: not database.execute("SELECT 1 FROM search_change LIMIT 1").fetchall(), timeout=3_600)

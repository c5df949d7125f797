"""Installs Turnlight in a scratch environment, and times it over HTTP and its command line.

It runs on PostgreSQL if DATABASE_URL is set. A part is one of the groups below, or MODULE.FUNCTION for a piece of one.
"""

import argparse
import importlib
import os
import platform
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import django
import psycopg

ROOT = Path(__file__).resolve().parents[2]
GROUPS = {
    "table": ["ingest.figures", "publish.figures", "reads.figures", "judging.figures", "footprint.figures"],
    "million": ["reads.million"],
    "shapes": ["ingest.shapes", "publish.shapes", "reads.shapes", "judging.shapes"],
    "upkeep": ["backup.figures", "erasure.figures", "refusals.figures"],
    "peers": ["peers.figures"],
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", default=["table"], help=f"{', '.join(GROUPS)} (default: table)")
    pieces = [piece for part in parser.parse_args().parts for piece in GROUPS.get(part, [part])]
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {database_version()}")
    # The helpers that are shared with the tests import models.
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with tempfile.TemporaryDirectory(prefix="turnlight-installed-") as folder:
        if "INSTALLED_COMMAND" not in os.environ:
            os.environ["INSTALLED_COMMAND"] = install(Path(folder))
        for piece in pieces:
            module, _, function = piece.partition(".")
            figures = getattr(importlib.import_module(f"tests.benchmarks.{module}"), function or "figures")
            print(f"\n{piece} (load {os.getloadavg()[0]:.1f})", flush=True)
            for figure in figures():
                print(figure, flush=True)


def install(folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-qq", "--constraint", ROOT / "constraints.txt", ROOT], check=True)
    return str(folder / "bin/turnlight")


def database_version():
    if "DATABASE_URL" not in os.environ:
        return f"SQLite {sqlite3.sqlite_version}"
    with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
        return f"PostgreSQL {connection.info.parameter_status('server_version')}"


if __name__ == "__main__":
    main()

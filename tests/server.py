"""Runs the `turnlight` command as a user would, on the database that the test run is configured for."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psycopg

MANAGE = Path(__file__).resolve().parents[1] / "manage.py"
# The benchmarks set this to a command installed from the wheel.
COMMAND = [os.environ["INSTALLED_COMMAND"]] if "INSTALLED_COMMAND" in os.environ else [sys.executable, str(MANAGE)]


def wait_for(condition, *, timeout=90, interval=0.1):
    """The condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(interval)
    return value


class Turnlight:
    """An empty installation, or one that begins with a copy of the database of `like`. Set `env` before `start`."""

    def __init__(self, home, *, like=None):
        self.home = Path(home)
        self.home.mkdir(parents=True, exist_ok=True)
        self.env = {"TURNLIGHT_HOME": str(home)}
        self.process = None
        self.log = self.home / "server.log"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._postgres = os.environ.get("DATABASE_URL")
        self._database = f"turnlight_{uuid.uuid4().hex}"
        self._like = like

    def __enter__(self):
        if self._postgres:
            template = self._like._database if self._like else "DEFAULT"
            self._administer(f"CREATE DATABASE {self._database} TEMPLATE {template}")
            self.env["DATABASE_URL"] = urlsplit(self._postgres)._replace(path=f"/{self._database}").geturl()
        elif self._like:
            shutil.copy(self._like.home / "turnlight.db", self.home)
        return self

    def __exit__(self, *_):
        self.stop()
        if self._postgres:
            self._administer(f"DROP DATABASE {self._database} WITH (FORCE)")

    def run(self, *arguments, check=True):
        done = subprocess.run(self._command(arguments), env=os.environ | self.env, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done

    def start(self, command="serve", *options):
        with self.log.open("w") as log:
            arguments = self._command([command, "--port", self.port, *options])
            self.process = subprocess.Popen(
                arguments, env=os.environ | self.env, stdout=log, stderr=log, start_new_session=True
            )
        wait_for(lambda: "is running at" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        return self

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)

    def crash(self):
        """kill -9 every process of the server at once."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait(60)
        wait_for(self.port_is_free)

    def pids(self):
        """The server's processes, without zombies, which a container's first process may be slow to collect."""
        listed = subprocess.run(["pgrep", "-g", str(self.process.pid), "-r", "R,S,D"], capture_output=True, text=True)
        return [int(pid) for pid in listed.stdout.split()]

    def port_is_free(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) != 0

    def api(self, project=None):
        """A client with a new key."""
        key = self.run("createkey", *(["--project", project] if project else [])).stdout.split()[-1]
        return httpx2.Client(
            base_url=self.url, headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=120
        )

    def export(self, *arguments):
        return [json.loads(line) for line in self.run("export", *arguments).stdout.split("\n") if line]

    @property
    def setup_link(self):
        return wait_for(lambda: re.search(r"http://\S+/setup/\S+", self.log.read_text()))[0]

    def _command(self, arguments):
        return [*COMMAND, *map(str, arguments)]

    def _administer(self, statement):
        with psycopg.connect(self._postgres, autocommit=True) as connection:
            connection.execute(statement)

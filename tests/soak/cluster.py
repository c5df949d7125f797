"""A PostgreSQL server of our own, which may be stopped and filled up."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import psycopg


class Cluster:
    """`folder` and its parents must be open to the user postgres if this runs as root, which PostgreSQL refuses."""

    def __init__(self, folder, *, wal=None):
        self.data, self.wal = Path(folder) / "data", wal and Path(wal) / "wal"
        self._log = Path(wal or folder) / "postgres.log"
        self._user = "postgres" if os.geteuid() == 0 else None
        for place in filter(None, [self._user and folder, self._user and wal]):
            shutil.chown(place, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"postgres://postgres@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-N", *(["-X", self.wal] * bool(self.wal)))
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-w", "-l", self._log, "-o", options)

    def crash(self):
        """No checkpoint and no goodbye: the next start recovers from the log."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def rows(self, query):
        with psycopg.connect(self.url) as connection:
            return connection.execute(query).fetchall()

    def _run(self, program, *arguments, check=True):
        found = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        command = [found, "-D", self.data, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=check, stdout=subprocess.DEVNULL)

import os
import signal
import socket
import subprocess
import sys
from argparse import ArgumentParser
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from django.core.management import CommandError

import config
from apps.core.commands import TurnlightCommand
from apps.core.worker import GRACE_SECONDS, run_worker
from apps.projects.services import ensure_project, first_account_token

LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(TurnlightCommand):
    help = "Run the portal, the API and the background workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")

    def prepare(self) -> str:
        """Make what the first page needs, and return that page's path."""
        ensure_project()
        return "/"

    def handle(self, *, host: str, port: int, **options: Any) -> None:
        address = _free_address(host, port)
        path = self.prepare()
        web = _start_web(address, port)
        try:
            reachable = LOOPBACK_FOR.get(address, address)
            _wait_until_healthy(web, reachable, port)
            self._announce(f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}", path)
            run_worker(keep_going=lambda: web.poll() is None, on_stop=web.terminate)
        except KeyboardInterrupt:
            pass
        finally:
            _stop(web)
        if web.returncode not in (0, -signal.SIGTERM):
            raise CommandError(f"The web server stopped with status {web.returncode}.")

    def _announce(self, origin: str, path: str) -> None:
        self.stdout.write(f"Turnlight is running at {origin}{path}")
        if token := first_account_token():
            self.stdout.write(f"Make the first account with this one-time link:\n\n    {origin}/setup/{token}\n")
        self.stdout.flush()


def _free_address(host: str, port: int) -> str:
    # Granian shares a port with whatever already has it, so a second server would quietly take half the requests.
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.create_server((str(address[0]), port), family=family):
            return str(address[0])
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None


def _start_web(address: str, port: int) -> subprocess.Popen[bytes]:
    environment = dict(os.environ)
    environment["PYTHONPATH"] = os.pathsep.join(
        filter(None, [str(Path(config.__file__).parent.parent), os.environ.get("PYTHONPATH")])
    )
    if address not in ("127.0.0.1", "::1"):
        environment.setdefault("TURNLIGHT_ALLOWED_HOSTS", "*")
    command = [sys.executable, "-P", "-m", "config.web", address, str(port)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True)


def _wait_until_healthy(web: subprocess.Popen[bytes], address: str, port: int) -> None:
    while True:
        probe = HTTPConnection(address, port, timeout=10)
        with suppress(OSError):
            probe.request("GET", "/healthz", headers={"Host": "localhost"})
            if (status := probe.getresponse().status) != 200:
                raise CommandError(f"The web server answered its health check with status {status}.")
            return probe.close()
        with suppress(subprocess.TimeoutExpired):
            raise CommandError(f"The web server stopped with status {web.wait(0.05)}.")


def _stop(web: subprocess.Popen[bytes]) -> None:
    web.terminate()
    with suppress(subprocess.TimeoutExpired):
        web.wait(GRACE_SECONDS + 2)
    with suppress(ProcessLookupError):
        os.killpg(web.pid, signal.SIGKILL)
    web.wait()

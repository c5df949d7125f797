import os
import socket
import threading
import time
from argparse import ArgumentParser
from contextlib import closing, nullcontext, suppress
from http.client import HTTPConnection
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from apps.core.commands import TurnlightCommand
from apps.core.worker import working
from apps.projects.services import ensure_project, first_account_token
from config.web import serve_web

LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Command(TurnlightCommand):
    help = "Run the portal, the API and the background workers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")
        parser.add_argument("--no-worker", action="store_true", help="leave background work to `turnlight worker`")

    def prepare(self) -> str:
        """Make what the first page needs, and return that page's path."""
        ensure_project()
        return "/"

    def handle(self, *, host: str, port: int, no_worker: bool, **options: Any) -> None:
        address = _free_address(host, port)
        if address not in LOOPBACK_FOR.values() and not settings.TURNLIGHT_PUBLIC_URL:
            # A trial on a local network. No link that leaves the server is built from the Host header.
            os.environ.setdefault("TURNLIGHT_ALLOWED_HOSTS", "*")
        announcement = (LOOPBACK_FOR.get(address, address), port, self.prepare(), first_account_token())
        connection.close()
        threading.Thread(target=self._announce, args=announcement, daemon=True).start()
        with nullcontext() if no_worker else working():
            serve_web(address, port)

    def _announce(self, address: str, port: int, path: str, token: str | None) -> None:
        while not _answers(address, port):
            time.sleep(0.02)
        origin = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self.stdout.write(f"Turnlight is running at {origin}{path}")
        if token:
            link = f"{settings.TURNLIGHT_PUBLIC_URL or origin}/setup/{token}"
            self.stdout.write(f"Make the first account with this one-time link:\n\n    {link}\n")
        self.stdout.flush()


def _free_address(host: str, port: int) -> str:
    # Granian shares a port with whatever already has it, so a second server would quietly take half the requests.
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.create_server((str(address[0]), port), family=family):
            return str(address[0])
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None


def _answers(address: str, port: int) -> bool:
    with closing(HTTPConnection(address, port, timeout=10)) as probe, suppress(OSError):
        probe.request("GET", "/healthz", headers={"Host": "localhost"})
        return probe.getresponse().status == 200
    return False

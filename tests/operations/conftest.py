import socket
from collections import deque
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from apps.core.background import run_due_work
from apps.core.times import DAY, HOUR
from apps.operations.watching import CHECK_SECONDS
from config.settings.environment import env
from tests.admin.conftest import provider  # noqa: F401
from tests.evaluation.conftest import model  # noqa: F401
from tests.evaluation.data import MONDAY
from tests.standins.server import Reply, StandIn

NOW = MONDAY + 2 * DAY + 12 * HOUR
HOOK_PATH = "/services/T1/the-private-part/"
CHANNELS = "/api/alerts/channels"


class Receiver(StandIn):
    def __init__(self):
        super().__init__()
        self.cued = deque()

    def respond(self, request):
        return self.cued.popleft() if self.cued else Reply(b"ok")

    @property
    def kinds(self):
        return [request.json()["turnlight"]["kind"] for request in self.requests]


class Mailbox:
    def __init__(self):
        self.messages, self.recipients, self.cued = [], [], deque()

    async def handle_DATA(self, server, session, envelope):
        if self.cued:
            return self.cued.popleft()
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients += envelope.rcpt_tos
        return "250 OK"


@pytest.fixture
def hook(api, allow):
    """A webhook that gets every kind. `hook.channel` is the answer that created it."""
    with Receiver() as receiver:
        address = f"{allow(receiver).url}{HOOK_PATH}?token=private"
        receiver.channel = api.post(CHANNELS, {"type": "webhook", "address": address}).json()
        yield receiver


@pytest.fixture
def mailbox(settings, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = Controller(Mailbox(), hostname="127.0.0.1", port=port)
    server.start()
    monkeypatch.setenv("EMAIL_URL", f"smtp://127.0.0.1:{port}")
    settings.MAILERS, settings.TURNLIGHT_SENDS_MAIL = {"default": {"OPTIONS": env.smtp_options("EMAIL_URL")}}, True
    yield server.handler
    server.stop()


@pytest.fixture
def later(project, clock):
    """It is noon on a Wednesday. `later(seconds)` lets time pass, and does the work that is then due."""
    clock.move_to(NOW)
    run_due_work()

    def wait(seconds=CHECK_SECONDS):
        clock.shift(seconds)
        run_due_work()

    return wait


def incidents(api, **query):
    return api.get("/api/alerts/incidents", query).json()["incidents"]


def states(api):
    return [(incident["kind"], incident["state"]) for incident in incidents(api)]

import time
from functools import partial

import pytest

from apps.core.models import Worker
from tests.portal.sources.tab import Page
from tests.portal.sources.traffic import add_conversations
from tests.standins.braintrust import BraintrustStandIn


@pytest.fixture(autouse=True)
def worker(db):
    """Tests do the background work themselves; this heartbeat lasts as long as any of them."""
    return Worker.objects.create(name="test", started_at=0, seen_at=time.time() + 10**6)


@pytest.fixture
def visit(portal, project):
    """`visit("/new")` opens a page under the project's sources."""
    return lambda path="", **options: Page.open(portal, f"/p/{project.slug}/sources{path}", **options)


@pytest.fixture
def braintrust(allow):
    with BraintrustStandIn() as server:
        yield allow(server)


@pytest.fixture
def connect(visit):
    def connect_to(server, **changes):
        typed = server.connection_body | changes
        return visit(f"/new/{typed.pop('provider')}").press("Connect", **typed)

    return connect_to


@pytest.fixture
def review(connect):
    """`review(server)` connects, and waits for the review."""
    return lambda server: connect(server).after_work().press("Review conversations")


@pytest.fixture
def running(braintrust, review):
    """The page of a source that has imported three conversations of two turns."""
    add_conversations(braintrust, 3)
    return review(braintrust).press("Activate").after_work()


@pytest.fixture
def start(visit):
    """`start("file")` is the third step of a source that needs no key."""
    return partial(_start, visit)


def _start(visit, kind):
    return visit(f"/new/{kind}").press("Create token" if kind == "otel" else "Continue")

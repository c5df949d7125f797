import time

import pytest

from tests.connections.providers.support import SERVERS
from tests.standins.braintrust import BraintrustStandIn


@pytest.fixture
def now(clock):
    return int(time.time())


@pytest.fixture(params=SERVERS)
def server(request, allow):
    """Each provider in turn, in its current and its old API."""
    with SERVERS[request.param]() as stand_in:
        yield allow(stand_in)


@pytest.fixture(params=["braintrust", "langfuse"])
def polled(request, allow):
    """A provider that lists changes and one that needs sweeps, for tests of when Turnlight reads rather than how."""
    with SERVERS[request.param]() as stand_in:
        yield allow(stand_in)


@pytest.fixture
def braintrust(allow):
    with BraintrustStandIn() as stand_in:
        yield allow(stand_in)


@pytest.fixture
def later(clock):
    """`later(source, seconds)` lets that much time pass, with the worker running."""

    def pass_time(source, seconds, steps=1, until=lambda: False):
        for _ in range(steps):
            clock.shift(seconds / steps)
            source.work()
            if until():
                return

    return pass_time

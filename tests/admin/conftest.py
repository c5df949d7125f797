import time

import pytest

from tests.evaluation.conftest import model  # noqa: F401
from tests.sources import Source, add_turn, mapping
from tests.standins.langfuse import LangfuseStandIn


@pytest.fixture
def provider(allow):
    with LangfuseStandIn() as stand_in:
        yield allow(stand_in)


@pytest.fixture
def source(api, provider):
    """Active, with one turn imported and one held for lack of a session id."""
    add_turn(provider, "first", time.time() - 7_200)
    add_turn(provider, "lost", time.time() - 7_200, session=None)
    return Source(api, provider.connection_body).activate(mapping())

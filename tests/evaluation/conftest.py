import pytest

from tests.evaluation.answers import agreeable
from tests.standins.model import ModelStandIn


@pytest.fixture
def model(settings):
    """The server's default model. It calls a session a failure if the user says "broken"."""
    with ModelStandIn(agreeable) as stand_in:
        settings.TURNLIGHT_JUDGE_URL, settings.TURNLIGHT_JUDGE_MODEL = stand_in.base_url, stand_in.name
        yield stand_in

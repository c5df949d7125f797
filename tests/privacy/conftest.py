import pytest

from tests.evaluation.conftest import model  # noqa: F401
from tests.imports.conftest import braintrust, later, now  # noqa: F401


@pytest.fixture
def committed(transactional_db):
    """A purge ends by emptying SQLite's log, which an open transaction would prevent."""

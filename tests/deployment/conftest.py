import pytest

from tests.admin.conftest import provider, source  # noqa: F401
from tests.evaluation.conftest import model  # noqa: F401
from tests.server import Turnlight


@pytest.fixture
def on_sqlite(tmp_path):
    """A second installation, on SQLite whatever the run's database is."""
    installation = Turnlight(tmp_path / "sqlite")
    installation.env["DATABASE_URL"] = ""
    yield installation
    installation.stop()


@pytest.fixture
def own_keys(settings, tmp_path):
    """Key files that the test may change."""
    settings.TURNLIGHT_HOME, settings.SECRET_KEY = tmp_path, settings.SECRET_KEY
    return tmp_path

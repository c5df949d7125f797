import pytest
from django.db import connection

from apps.privacy.purging import files
from tests.evaluation.conftest import model  # noqa: F401
from tests.imports.conftest import braintrust, later, now  # noqa: F401


@pytest.fixture
def committed(transactional_db):
    """A purge ends by emptying SQLite's log, which an open transaction would prevent."""
    if connection.vendor == "sqlite":
        # What earlier tests left in the files would make searching them slow.
        files.rewrite()
        files.empty_log()

import pytest

from apps.connections.providers.base import Credentials
from apps.connections.providers.registry import make_provider
from apps.core.http import http_client
from tests.connections.providers.support import SERVERS


@pytest.fixture(scope="package")
def http():
    with http_client(timeout=10, trusted=True) as client:
        yield client


@pytest.fixture(scope="package")
def connect(http):
    def connect(server, api_version="", http=http, **changes):
        fields = server.connection_body | changes
        return make_provider(fields.pop("provider"), Credentials(**fields), http, api_version)

    return connect


@pytest.fixture(params=SERVERS)
def server(request):
    with SERVERS[request.param]() as server:
        yield server


@pytest.fixture
def provider(server, connect):
    """A client that has found out which API its server has."""
    provider = connect(server)
    provider.check_project(server.project_id)
    server.requests.clear()
    return provider

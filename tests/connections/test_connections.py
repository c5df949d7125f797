import logging

import pytest
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured
from django.db import connection as database

from apps.connections.access import Urgency, calling
from apps.connections.models import Connection
from apps.connections.providers.base import RateLimited
from apps.connections.providers.registry import make_provider
from apps.core.keys import encryption_file
from apps.projects.services import create_project
from config.keys import read_keys
from tests.conftest import api_client
from tests.sources import BASE, Source, row
from tests.standins.braintrust import BraintrustStandIn


@pytest.fixture
def server():
    with BraintrustStandIn() as stand_in:
        yield stand_in


def connect(api, server, **changes):
    return api.post(f"{BASE}/connections", {"name": "Main", **server.connection_body, **changes})


def test_a_private_address_is_refused_until_the_operator_allows_it(api, server, allow):
    refused = connect(api, server)
    assert refused.status_code == 422
    assert "TURNLIGHT_ALLOWED_PRIVATE_HOSTS" in refused.json()["detail"]["message"]
    assert connect(api, server, base_url=server.url.replace("127.0.0.1", "localhost")).status_code == 422
    assert not server.requests

    assert connect(api, allow(server)).status_code == 200


@pytest.mark.parametrize(
    "url", ["example", "ftp://example.test", "https://me:secret@example.test", "https://example.test/?a"]
)
def test_an_unusable_address_is_named(api, server, url):
    assert connect(api, server, base_url=url).json()["detail"]["code"] == "invalid_url"


def test_a_region_that_the_provider_lacks_is_named(api):
    answer = api.post(f"{BASE}/connections", {"name": "Main", "api_key": "k", "region": "jp"})

    assert answer.json()["detail"]["code"] == "unknown_region"


def test_a_refused_key_saves_nothing_and_is_never_echoed(api, server, allow, caplog):
    caplog.set_level(logging.DEBUG, "apps")

    answer = connect(api, allow(server), api_key="sk-mistyped")

    assert (answer.status_code, answer.json()["detail"]["code"]) == (422, "provider_key_refused")
    assert "sk-mistyped" not in answer.content.decode() + caplog.text
    assert not Connection.objects.exists()


def test_a_provider_that_is_down_is_a_502(api, allow):
    with BraintrustStandIn() as server:
        allow(server)

    assert connect(api, server).status_code == 502


def test_a_key_is_encrypted_at_rest_and_a_wrong_encryption_key_is_loud(api, server, allow, settings):
    assert server.api_key not in connect(api, allow(server)).content.decode() + api.get(BASE).content.decode()
    with database.cursor() as cursor:
        cursor.execute("SELECT api_key FROM connections_connection")
        assert server.api_key not in cursor.fetchone()[0]

    old_keys, new_key = read_keys(encryption_file()), Fernet.generate_key().decode()
    settings.TURNLIGHT_ENCRYPTION_KEYS = [new_key, *old_keys]
    assert Connection.objects.get().api_key == server.api_key
    settings.TURNLIGHT_ENCRYPTION_KEYS = [new_key]
    with pytest.raises(ImproperlyConfigured, match="lacks the encryption key"):
        Connection.objects.get()


def test_background_reads_use_half_of_a_cloud_budget(api, server, allow, clock, monkeypatch):
    def on_the_cloud_budget(*arguments):
        provider = make_provider(*arguments)
        provider.requests_per_minute = 20
        return provider

    connect(api, allow(server))
    monkeypatch.setattr("apps.connections.access.make_provider", on_the_cloud_budget)
    connection = Connection.objects.get()
    server.requests.clear()

    for _ in range(120):
        try:
            with calling(connection, Urgency.BACKGROUND) as provider:
                provider.check_project(server.project_id)
        except RateLimited:
            clock.shift(1)

    assert 15 <= len(server.requests) <= 20
    with calling(connection, Urgency.SOMEONE_WAITS) as provider:
        provider.check_project(server.project_id)


def test_another_projects_key_finds_nothing(api):
    source = Source(api)
    source.upload([row("a"), row("b", output=None)])
    sample, held = source.sample(), source.activate().held()[0]
    stranger = api_client(create_project(name="Other"))

    paths = [f"{source.connection_path}/projects", f"/samples/{sample['id']}", f"{source.path}/held/{held['id']}"]
    paths += [f"{source.path}/{route}" for route in ("status", "mapping", "held")]
    for path in paths:
        assert (api.get(BASE + path).status_code, stranger.get(BASE + path).status_code) == (200, 404)
    assert stranger.delete(BASE + source.connection_path, {"revision": 2, "lifecycle_revision": 2}).status_code == 404
    assert stranger.get(BASE).json()["connections"] == []


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer tl_unknown", "Basic abc"])
def test_a_missing_or_unknown_key_is_a_401(db, client, header):
    answer = client.get(BASE, headers={"Authorization": header})

    assert (answer.status_code, answer.json()["detail"]["code"]) == (401, "invalid_api_key")


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b"{", 422, "invalid_json"),
        (b"\xff", 422, "invalid_json"),
        (b"[]", 422, "invalid_request"),
        (b"null", 422, "invalid_request"),
        (b"", 422, "invalid_request"),
        (b"[" * 100_000 + b"]" * 100_000, 422, "too_deep"),
        (b" " * (10 * 2**20 + 1), 413, "too_large"),
    ],
    ids=range(7),
)
def test_a_body_that_is_no_json_object_is_refused_by_cause(api, body, status, code):
    answer = api.generic("POST", f"{BASE}/connections", body, "application/json")

    assert (answer.status_code, answer.json()["detail"]["code"]) == (status, code)


@pytest.mark.parametrize("id", ["abc", "9" * 30, "0"])
def test_an_id_of_any_shape_is_a_plain_404(api, id):
    for path in (f"/streams/{id}/status", f"/samples/{id}", f"/connections/{id}/projects"):
        assert api.get(BASE + path).json()["detail"]["code"] == "not_found"

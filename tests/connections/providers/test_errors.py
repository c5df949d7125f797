import gzip
import time
from email.utils import formatdate

import httpx2
import pytest

from apps.connections.providers.api import MAX_REPLY_BYTES
from apps.connections.providers.base import (
    Credentials,
    ProviderOverloaded,
    ProviderRefused,
    ProviderUnavailable,
    RateLimited,
)
from apps.connections.providers.paging import Position
from apps.connections.providers.registry import REGIONS, make_provider
from apps.core.errors import InvalidInput
from tests.connections.providers.support import HOUR, read_all
from tests.standins import tracing
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.server import Reply, StandIn

HTML = Reply(b"<!doctype html><title>Sign in</title>", headers={"Content-Type": "text/html"})


class Constant(StandIn):
    def __init__(self, reply):
        super().__init__()
        self.reply = reply

    def respond(self, request):
        return self.reply


def refusal(call, *args, **options):
    with pytest.raises(ProviderRefused) as raised:
        call(*args, **options)
    return raised.value


def test_a_wrong_key_is_named(server, connect):
    error = refusal(connect(server, api_key="not-the-secret").list_projects)

    assert error.code == "provider_key_refused"
    assert "region" in error.message


def test_space_around_a_pasted_key_is_ignored(server, connect):
    assert connect(server, api_key=f" {server.api_key}\r\n").list_projects().projects


@pytest.mark.parametrize("key", ["", "two\nlines", "“quoted”", "zero\u200bwidth"])
def test_a_key_that_no_header_can_carry_is_refused_unsent(server, connect, key):
    assert refusal(connect, server, api_key=key).code == "provider_key_malformed"
    assert not server.requests


@pytest.mark.parametrize("project_id", ["11111111-2222-4333-8444-555555555555", "../workspaces"])
def test_an_unknown_project_is_named(server, connect, project_id):
    assert refusal(connect(server).check_project, project_id).code == "provider_project_not_found"


def test_some_other_server_is_named_as_the_wrong_address(server, connect):
    with Constant(None) as other:
        provider = connect(server, base_url=other.url)
        for other.reply in (HTML, Reply(b"", 404), Reply({"hello": "world"})):
            assert refusal(provider.list_projects).code == "provider_wrong_address"


def test_a_redirect_never_takes_the_key_to_another_host(server, connect):
    with Constant(HTML) as elsewhere, Constant(None) as redirecting:
        provider = connect(server, base_url=redirecting.url)
        for status in (301, 302, 303, 307, 308):
            redirecting.reply = Reply(b"", status, {"Location": elsewhere.url})
            assert refusal(provider.list_projects).code == "provider_wrong_address"
            assert refusal(provider.read_window, HOUR).code == "provider_wrong_address"

    assert not [request for request in elsewhere.requests if {"Authorization", "X-API-Key"} & set(request.headers)]
    assert bool(elsewhere.requests) == (server.provider == "braintrust")


def test_failures_are_told_apart_and_quote_nothing(server, provider):
    echo = {"message": f"bad key {server.api_key}"}
    for fault, kind, code in [
        (tracing.SERVER_ERROR, ProviderOverloaded, "provider_overloaded"),
        (tracing.TIMEOUT, ProviderOverloaded, "provider_overloaded"),
        (tracing.DROPPED, ProviderUnavailable, "provider_unreachable"),
        (Reply(echo, 413), ProviderOverloaded, "provider_overloaded"),
        (Reply(echo, 503), ProviderUnavailable, "provider_unreachable"),
        (Reply(echo, 400), ProviderRefused, "provider_query_refused"),
        (Reply(echo, 401), ProviderRefused, "provider_key_refused"),
        (Reply(b'{"data": [{"id": "cut'), ProviderUnavailable, "provider_bad_reply"),
        (Reply(b"not gzip", headers={"Content-Encoding": "gzip"}), ProviderUnavailable, "provider_unreachable"),
    ]:
        server.fail_next(fault)
        with pytest.raises(kind) as raised:
            provider.read_window(HOUR)
        assert raised.value.code == code
        assert server.api_key not in raised.value.message


def test_retry_after_is_read_as_seconds_or_a_date(server, provider):
    date = formatdate(time.time() + 90, usegmt=True)
    for header, wait in {"7": 7, "0": 0, date: 90, None: 30, "soon": 30, "-5": 0, "1e12": 3600}.items():
        server.fail_next(Reply(b"", 429, {"Retry-After": header} if header else {}))
        with pytest.raises(RateLimited) as raised:
            provider.read_window(HOUR)
        assert raised.value.retry_after == pytest.approx(wait, abs=10 if header == date else 0)


def test_a_server_that_is_down_is_unreachable(connect):
    with BraintrustStandIn() as server:
        provider = connect(server)

    with pytest.raises(ProviderUnavailable, match="Could not connect"):
        provider.list_projects()


def test_a_slow_answer_is_an_overload(connect):
    with BraintrustStandIn() as server, httpx2.Client(trust_env=False, timeout=httpx2.Timeout(5, read=0.05)) as http:
        server.respond = lambda request: time.sleep(0.5) or HTML
        with pytest.raises(ProviderOverloaded, match="too long"):
            connect(server, http=http).read_window(HOUR)


def test_the_transports_own_refusal_passes_through(server, connect):
    def refuse(request):
        raise InvalidInput("Not a public address.", code="private_address")

    with pytest.raises(InvalidInput, match="Not a public address"):
        connect(server, http=httpx2.Client(transport=httpx2.MockTransport(refuse))).check_project(server.project_id)


@pytest.mark.parametrize("stored", [False, True])
def test_a_reply_that_inflates_past_the_limit_is_an_overload(connect, stored):
    huge = Reply(gzip.compress(b" " * (MAX_REPLY_BYTES + 1), 1), headers={} if stored else {"Content-Encoding": "gzip"})
    with BraintrustStandIn() as server:
        server.fail_next(*([Reply(b"", 303, {"Location": "/stored/1"})] if stored else []), huge)
        with pytest.raises(ProviderOverloaded, match="32 MiB"):
            connect(server).read_window(HOUR)


def test_a_repeated_cursor_ends_the_read(connect):
    with BraintrustStandIn() as server:
        server.fail_next(*[Reply({"data": [], "cursor": "same"})] * 2)
        with pytest.raises(ProviderUnavailable) as raised:
            read_all(connect(server).read_window)

    assert raised.value.code == "provider_cursor_repeated"


@pytest.mark.parametrize("length", [2, 3, 17])
def test_a_longer_circle_of_cursors_is_noticed(length):
    cursor = None
    with pytest.raises(ProviderUnavailable):
        for token in ["a", "b", "c", *[f"t{n}" for n in range(length)] * 4]:
            cursor = Position.at(cursor).after_token(token)


@pytest.mark.parametrize("name", REGIONS)
def test_only_the_providers_own_cloud_is_paced(name):
    def pace(url):
        unsendable = httpx2.Client(transport=httpx2.MockTransport(pytest.fail))
        return make_provider(name, Credentials(url, "key", "public"), unsendable).requests_per_minute

    cloud = REGIONS[name]["us"]
    assert all(pace(url) for url in [*REGIONS[name].values(), f"{cloud.upper()}:443/"])
    assert pace(f"{cloud}.example.com") is None

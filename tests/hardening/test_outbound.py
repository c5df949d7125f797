"""The guard on addresses that users supply. Nothing here connects to anything but its own loopback servers."""

import gzip
import socket
import socketserver
import threading
import time
from contextlib import contextmanager, suppress
from itertools import chain, repeat
from pathlib import Path
from types import SimpleNamespace

import httpcore2
import httpx2
import pytest
from hypothesis import given
from hypothesis import strategies as st

import apps
from apps.core.errors import InvalidInput
from apps.core.http import AddressRefused, clean_base_url, http_client, is_public
from apps.core.replies import MAX_REPLY_BYTES
from apps.llm import errors
from apps.llm.values import Kind
from tests.llm.conftest import judge, use
from tests.operations.conftest import CHANNELS, Receiver
from tests.sources import Source
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.server import Reply

PUBLIC = "93.184.216.34"
NOT_PUBLIC = """
    127.0.0.1 10.1.2.3 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 0.0.0.0 0.1.2.3 198.18.0.1 224.0.0.1 240.0.0.1
    255.255.255.255 192.0.0.192 168.63.129.16 :: ::1 fd00::1 fe80::1 fe80::1%1 fec0::1 ff02::1 2001:db8::1
    ::ffff:10.0.0.1 ::ffff:7f00:1 ::ffff:0:a00:1 ::a00:1 64:ff9b::a00:1 64:ff9b:1::a00:1 2002:a00:1:: 2001::a00:1
""".split()  # noqa: SIM905


def test_only_public_addresses_are_public():
    assert [address for address in NOT_PUBLIC if is_public(address)] == []
    assert all(map(is_public, [PUBLIC, f"::ffff:{PUBLIC}", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))


@pytest.fixture
def network(monkeypatch):
    """Names resolve by `network.names`, and `network.dialled` lists what would have been connected to."""
    network, numeric = SimpleNamespace(names={}, dialled=[]), socket.getaddrinfo

    def resolve(host, port, **options):
        hosts = network.names[host].pop(0) if host in network.names else [host]
        return [found for each in hosts for found in numeric(each, port, flags=socket.AI_NUMERICHOST, **options)]

    def dial(backend, host, port, *_, **__):
        network.dialled.append(host)
        raise httpcore2.ConnectError

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(httpcore2.SyncBackend, "connect_tcp", dial)
    return network


def get(url):
    with http_client(timeout=5) as http:
        return http.get(url)


@pytest.mark.parametrize(
    "host", ["2130706433", "0x7f000001", "0x7f.1", "127.1", "0", "[::ffff:127.0.0.1]", "[0:0::1]", "ok.test@10.0.0.1"]
)
def test_an_address_is_refused_however_it_is_spelled(network, host):
    with pytest.raises(AddressRefused):
        get(f"http://{host}/")
    assert network.dialled == []


def test_a_name_is_refused_if_any_of_its_addresses_is_private(network):
    network.names["mixed.test"] = [[PUBLIC, "10.0.0.1"]]
    with pytest.raises(AddressRefused):
        get("https://mixed.test/")
    assert network.dialled == []


def test_the_address_that_was_checked_is_the_one_dialled(network):
    network.names["changing.test"] = [[PUBLIC], ["10.0.0.1"]]
    with pytest.raises(httpx2.ConnectError):
        get("https://changing.test/")
    assert network.dialled == [PUBLIC]


def test_allowing_a_host_allows_one_port(network, settings):
    settings.TURNLIGHT_ALLOWED_PRIVATE_HOSTS = ["10.0.0.1:8000"]
    with pytest.raises(AddressRefused):
        get("http://10.0.0.1:8001/")
    with pytest.raises(httpx2.ConnectError):
        get("http://10.0.0.1:8000/")
    assert network.dialled == ["10.0.0.1"]


@given(st.lists(st.sampled_from([*"/\\@:[]%#?. \n\0é。", "xn--", "a" * 64, "::1", "1", "99999"]), max_size=8))
def test_any_text_is_a_usable_url_or_a_clear_refusal(parts):
    with suppress(InvalidInput):
        url = httpx2.Request("GET", clean_base_url("https://" + "".join(parts))).url
        assert url.host and not url.userinfo


def test_only_the_guard_makes_clients():
    ways_out = ("httpx2.Client(", "httpx2.get(", "httpx2.post(", "urllib.request", "import requests")
    files = Path(apps.__file__).parent.rglob("*.py")

    found = {file.name for file in files if any(way in file.read_text() for way in ways_out)}

    assert found == {"http.py"}


@pytest.mark.parametrize(
    "place, code",
    [
        ("another server", "address_not_allowed"),
        ("file:///nothing", "provider_wrong_address"),
        ("http://127.0.0.1:99999", "provider_unreachable"),
        ("http://[bad", "provider_unreachable"),
    ],
)
def test_a_providers_redirect_is_guarded_too(api, allow, place, code):
    with BraintrustStandIn(overflow_bytes=10) as provider, Receiver() as other:
        provider.storage_url = other.url if place == "another server" else place

        with pytest.raises(AssertionError, match=code):
            Source(api, allow(provider).connection_body)

    assert other.requests == []


@contextmanager
def answering(allow, pieces, pause=0):
    """A server that answers any request with these bytes."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(2**16)
            with suppress(OSError):
                for piece in pieces():
                    self.request.sendall(piece)
                    time.sleep(pause)
                while self.request.recv(2**16):
                    pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        host = f"127.0.0.1:{server.server_address[1]}"
        yield allow(SimpleNamespace(host=host, base_url=f"http://{host}", name="model"))
        server.shutdown()


@pytest.mark.parametrize("kind", [Kind.COMPATIBLE, Kind.ANTHROPIC])
@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("packed", [False, True])
def test_a_models_endless_reply_is_given_up(project, allow, kind, status, packed):
    head = f"HTTP/1.1 {status} X\r\nContent-Encoding: {'gzip' if packed else 'identity'}\r\n\r\n".encode()
    piece = gzip.compress(bytes(2**20)) if packed else bytes(2**20)
    # Not quite endless, so that a failure of this test does not fill the memory.
    with answering(allow, lambda: chain([head], repeat(piece, MAX_REPLY_BYTES // 2**20 * 4))) as server:
        use(project, server, kind=kind, timeout=20)

        with pytest.raises(errors.MalformedReply, match="far too long"):
            judge(project)


@pytest.mark.parametrize(
    "start, piece",
    [
        (b"HTTP/1.1 200 OK\r\nX: ", b"a"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"a"),
    ],
)
def test_a_reply_that_trickles_runs_out_of_time(allow, start, piece):
    with (
        answering(allow, lambda: chain([start], repeat(piece)), pause=0.01) as server,
        http_client(timeout=0.2) as http,
        pytest.raises(httpx2.ReadTimeout),
    ):
        http.get(server.base_url)


@pytest.mark.parametrize("kind", [Kind.COMPATIBLE, Kind.ANTHROPIC])
def test_a_models_key_and_a_webhooks_notice_follow_no_redirect(api, project, allow, kind):
    with Receiver() as first, Receiver() as second:
        first.respond = lambda request: Reply(b"", 307, {"Location": allow(second).url})
        first.name, first.base_url = "model", allow(first).url
        use(project, first, kind=kind)
        channel = api.post(CHANNELS, {"type": "webhook", "address": first.url}).json()

        with pytest.raises(errors.ModelNotFound):
            judge(project)
        assert "redirects are not followed" in api.post(f"{CHANNELS}/{channel['id']}/test").content.decode()

    assert second.requests == []

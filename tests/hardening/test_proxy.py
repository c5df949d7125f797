"""The real server in the set-up of docs/security.md. The tests play the proxy, from 127.0.0.1."""

import re
import socket
from pathlib import Path

import httpx2
import pytest

from tests.server import Turnlight

DOCS = (Path(__file__).parents[2] / "docs/security.md").read_text()
DOCUMENTED = dict(re.findall(r"^export (TURNLIGHT_\w+)=(\S+)$", DOCS, re.MULTILINE))
HOST = "turnlight.example.com"
FORWARDED = {"Host": HOST, "X-Forwarded-Proto": "https", "X-Forwarded-For": "203.0.113.7"}
ACCOUNT = {"username": "owner", "email": "owner@example.com", "password": "correct horse battery"}


@pytest.fixture(scope="module")
def site(tmp_path_factory, migrated):
    with Turnlight(tmp_path_factory.mktemp("home"), like=migrated) as turnlight:
        turnlight.env |= DOCUMENTED
        yield turnlight.start("serve", "--no-worker")


def request(site, method, path, headers=FORWARDED, *, source="127.0.0.1", **options):
    with httpx2.Client(transport=httpx2.HTTPTransport(local_address=source), trust_env=False, timeout=60) as client:
        return client.request(method, site.url + path, headers=headers, **options)


def post_form(site, path, data, headers=FORWARDED, origin=f"https://{HOST}"):
    token = "a" * 32
    headers = headers | {"Cookie": f"__Host-turnlight_csrf={token}", "X-CSRFToken": token, "Origin": origin}
    return request(site, "POST", path, headers, data=data)


def test_the_deployment_check_is_clean_only_in_the_documented_set_up(site, turnlight):
    assert site.run("check", "--deploy", "--fail-level", "WARNING", check=False).returncode == 0

    assert "TURNLIGHT_TRUSTED_PROXIES is empty" in turnlight.run("check", "--deploy").stderr


def test_cookies_are_secure_and_browsers_are_kept_on_https(site):
    link = re.search(rf"https://{HOST}(/setup/\S+)", site.log.read_text())[1]
    assert post_form(site, link, ACCOUNT, origin="https://other.example.com").status_code == 403

    response = post_form(site, link, ACCOUNT)

    cookies = response.headers.get_list("Set-Cookie")
    assert {each.split("=")[0] for each in cookies} == {"__Host-turnlight_session", "__Host-turnlight_csrf"}
    assert all("; Secure" in each for each in cookies)
    assert response.headers["Strict-Transport-Security"] == "max-age=31536000; includeSubDomains"
    assert request(site, "GET", "/login?next=/", {}).headers["Location"] == f"https://{HOST}/login?next=/"
    assert request(site, "GET", "/login", FORWARDED | {"Host": "other.example.com"}).status_code == 400


def test_programs_and_probes_may_call_the_server_directly(site):
    assert request(site, "GET", "/healthz", {"Host": "10.0.0.7:8000"}).status_code == 200
    assert request(site, "GET", "/api/sessions", {}).status_code == 401


def test_the_client_is_the_last_address_that_the_proxy_added(site):
    def sign_in(forwarded_for):
        wrong = {"username": "guesser", "password": "wrong"}
        return post_form(site, "/login", wrong, FORWARDED | {"X-Forwarded-For": forwarded_for}).status_code

    assert any(sign_in(f"198.51.100.{claimed}, 203.0.113.8") == 429 for claimed in range(12))
    assert sign_in("203.0.113.9") == 200


def test_forwarded_headers_from_anyone_else_do_not_count(site):
    try:
        socket.create_server(("127.0.0.2", 0)).close()
    except OSError:
        pytest.skip("this system has only one loopback address")

    response = request(site, "GET", "/login", source="127.0.0.2")

    assert (response.status_code, "a proxy at 127.0.0.2" in response.text) == (400, True)


@pytest.mark.parametrize(
    "name, value", [("TURNLIGHT_TRUSTED_PROXIES", "*"), ("TURNLIGHT_PUBLIC_URL", "turnlight.example.com")]
)
def test_a_wrong_setting_is_named_at_the_start(turnlight, name, value):
    turnlight.env[name] = value

    done = turnlight.run("serve", check=False)

    assert (done.returncode, done.stderr.startswith(name), done.stderr.count("\n")) == (1, True, 1)

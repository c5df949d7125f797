"""Refusals of too much input. The benchmark `refusals` times them against the real server."""

import gc
import gzip
import json
import weakref
from io import BytesIO

import pytest
from django.test import Client
from hypothesis import given
from hypothesis import strategies as st

from apps.core import bodies, jsontext
from apps.imports import intake
from apps.projects.models import Member, Role
from apps.streams.models import InboxRecord
from tests.hardening import floods
from tests.hardening.floods import MIB, MULTIPART, field, multipart
from tests.sources import BASE, TOKEN, Source, row

PROTOBUF, JSON, FORM = "application/x-protobuf", "application/json", "application/x-www-form-urlencoded"


class Endless:
    """A request's body, which counts what is taken from it."""

    taken = 0

    def read(self, size):
        self.taken += size
        return b"a" * size

    readline = read


def flood(client, method, path, length, kind=JSON, **headers):
    """The status, and how much was read. With no length, the body is chunked."""
    stream = Endless()
    framing = {"CONTENT_LENGTH": str(length or ""), **({} if length else {"HTTP_TRANSFER_ENCODING": "chunked"})}
    response = client.generic(
        method, path, b"", kind, CONTENT_TYPE=kind, **framing, **headers, **{"wsgi.input": stream}
    )
    return response.status_code, stream.taken


@pytest.fixture(scope="module")
def json_routes():
    routes = floods.api_routes(Client().get("/api/schema").json(), 1)
    assert len(routes) > 30
    return routes


@pytest.fixture
def push(api, client):
    path = Source(api, {"provider": "otel", "api_key": TOKEN}).stream["ingest_path"]

    def send(body, kind, encoding=""):
        return client.post(path, body, kind, headers={"Authorization": f"Bearer {TOKEN}", "Content-Encoding": encoding})

    send.path = path
    return send


def test_every_json_route_refuses_too_much(api, json_routes):
    for method, path in json_routes:
        assert flood(api, method, path, 10 * MIB + 1) == (413, 0), path
        assert flood(api, method, path, None) == (413, 10 * MIB + 1), path
        assert api.generic(method, path, floods.bomb(), JSON, HTTP_CONTENT_ENCODING="gzip").status_code == 415, path
        for body in (floods.DEEP, floods.DEEP_OBJECT, floods.DEEP_BUT_PARSED):
            response = api.generic(method, path, body, JSON)
            assert (response.status_code, "too_deep" in response.text) == (422, True), path
    assert "more than 300,000 objects and lists" in api.generic(method, path, floods.MANY_LISTS, JSON).text


def test_nothing_is_read_from_a_caller_without_a_key(client, json_routes, push):
    for method, path in [*json_routes, ("POST", push.path), ("POST", f"{BASE}/streams/1/files")]:
        for length in (MIB, None):
            assert flood(client, method, path, length) == (401, 0), path


def test_little_is_read_from_someone_who_is_not_signed_in(project):
    client = Client(enforce_csrf_checks=True)
    client.get("/login")
    for path in floods.page_routes(project.slug, 1):
        assert flood(client, "POST", path, 100 * MIB, MULTIPART)[1] == 0, path
        assert flood(client, "POST", path, None, MULTIPART)[1] <= bodies.MAX_ANONYMOUS_BYTES + 1, path
    assert flood(client, "POST", "/nowhere", 100 * MIB, MULTIPART) == (404, 0)
    assert flood(client, "POST", "/login", 100 * MIB, MULTIPART, HTTP_HOST="unknown.example") == (400, 0)
    assert client.generic("POST", "/login", b"a=b", f"{FORM}; charset=utf-16").status_code == 400
    assert flood(client, "POST", "/login", None, FORM) == (413, bodies.MAX_ANONYMOUS_BYTES + 1)


def test_only_the_upload_page_takes_more_than_a_form(portal, project, api):
    id = Source(api).stream["id"]
    uploads = f"/p/{project.slug}/sources/{id}/uploads"
    for path in set(floods.page_routes(project.slug, id)) - {uploads}:
        assert flood(portal, "POST", path, 10 * MIB + 1, MULTIPART) == (413, 0), path
    assert flood(portal, "POST", "/account", 10 * MIB + 1, FORM) == (413, 0)
    for client, path in [(portal, uploads), (api, f"{BASE}/streams/{id}/files")]:
        assert flood(client, "POST", path, 4 * 2**30 + 1, MULTIPART) == (413, 0)
        large = multipart(json.dumps(row("a")).encode() + b"\n" + b" " * 11 * MIB)
        assert client.generic("POST", path, large, MULTIPART).status_code in (200, 302)


def test_a_viewer_cannot_have_a_file_written_to_disk(project, member, api):
    client = Client(enforce_csrf_checks=True)
    client.get("/login")
    client.force_login(member)
    Member.objects.update(role=Role.VIEWER)

    path = f"/p/{project.slug}/sources/{Source(api).stream['id']}/uploads"
    assert flood(client, "POST", path, 100 * MIB, MULTIPART) == (403, 0)


@pytest.mark.parametrize(
    "content, cause",
    [
        (floods.bomb(), "expands to more than"),
        (floods.DEEP, "nested more than"),
        (floods.DEEP_BUT_PARSED, "nested more than"),
        (floods.DEEP_OBJECT, "nested more"),
    ],
    ids=["bomb", "lists", "parsed lists", "objects"],
)
def test_a_file_that_is_a_bomb_or_too_deep_is_refused(api, content, cause):
    response = Source(api).upload(content)

    assert (response.status_code, cause in response.text) == (422, True), response.text
    assert not InboxRecord.objects.exists()


def test_otlp_refuses_too_much(push, client, monkeypatch):
    token = {"HTTP_AUTHORIZATION": f"Bearer {TOKEN}"}
    assert flood(client, "POST", push.path, 32 * MIB + 1, **token) == (413, 0)
    assert flood(client, "POST", push.path, None, **token) == (413, 32 * MIB + 1)
    monkeypatch.setattr(intake, "MAX_PUSHED_BYTES", 8 * MIB)
    for body, kind, encoding, status, cause in [
        (floods.bomb(), JSON, "gzip", 413, b"unpacks to more than 64 MiB"),
        (floods.DEEP, JSON, "", 400, b"nested more than"),
        (floods.DEEP_BUT_PARSED, JSON, "", 400, b"nested more than"),
        (floods.DEEP_OBJECT, JSON, "", 400, b"nested more than"),
        (gzip.compress(field(1, b"") * MIB), PROTOBUF, "gzip", 413, b"300,000 fields"),
        (field(1, field(2, floods.span(0, field(11, b"") * MIB))), PROTOBUF, "", 413, b"300,000 fields"),
        (floods.spans_that_share_a_large_resource(), PROTOBUF, "", 413, b"The spans come to more than"),
    ]:
        response = push(body, kind, encoding)
        assert (response.status_code, cause in response.content) == (status, True), response.content
    assert not InboxRecord.objects.exists()


def test_a_large_request_of_ordinary_spans_is_taken(push):
    text = field(9, field(1, b"input.value") + field(2, field(1, b"\n" * 5_000)))

    assert push(field(1, field(2, b"".join(floods.span(n, text) for n in range(200)))), PROTOBUF).status_code == 200
    assert InboxRecord.objects.count() == 200


def _containers(value):
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if children is None else 1 + sum(map(_containers, children))


_TEXT = st.text('"\\[{a')


@given(st.recursive(_TEXT, lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner)), st.integers(0, 6))
def test_brackets_in_text_do_not_count_as_lists(value, limit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsontext, "MAX_CONTAINERS", limit)
        try:
            jsontext.check_containers(json.dumps(value).encode())
        except jsontext.InvalidJSON:
            assert _containers(value) > limit
        else:
            assert _containers(value) <= limit


def test_half_a_form_is_not_saved(portal, project):
    cut = {"CONTENT_TYPE": FORM, "CONTENT_LENGTH": "30", "wsgi.input": BytesIO(b"name=Half")}

    assert portal.generic("POST", "/projects/new", **cut).status_code == 400
    assert portal.generic("POST", "/projects/new", b"name=Whole", FORM).status_code == 302


def test_large_requests_do_not_pile_up_in_memory(api, monkeypatch, request):
    monkeypatch.setattr(bodies, "BYTES_BETWEEN_COLLECTIONS", 1_000)
    gc.disable()
    request.addfinalizer(gc.enable)
    finished = weakref.ref(api.post("/api/publish_interaction", {"user_id": "u" * 2_000}).wsgi_request)

    api.get("/api/privacy/settings")

    assert finished() is None

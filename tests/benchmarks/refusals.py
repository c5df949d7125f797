"""How quickly the real server refuses too much input, on every route that takes a body, and in how much memory.

Each process runs under a limit of 512 MiB of data, and the peaks of their resident memory are added up. Linux only.
"""

import gzip
import os
import re
import resource
import select
import socket
import time
from pathlib import Path

import django

from tests.benchmarks.rig import Figure, installation
from tests.hardening import floods
from tests.hardening.floods import MIB, MULTIPART, field, multipart

CAP = 512 * MIB
JSON, PROTOBUF, FORM = "application/json", "application/x-protobuf", "application/x-www-form-urlencoded"
GZIP = {"Content-Encoding": "gzip"}


def figures():
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    with installation() as turnlight, turnlight.start().api() as api:
        cases = list(_cases(turnlight, api))
        for pid in turnlight.pids():
            resource.prlimit(pid, resource.RLIMIT_DATA, (CAP, CAP))
        for name, routes, headers, body, expected in cases:
            seconds = []
            for method, path in routes:
                started = time.perf_counter()
                status = send(turnlight.port, method, path, headers, body)
                seconds.append(time.perf_counter() - started)
                assert status in expected, f"{name}: {path} answered {status}\n{turnlight.log.read_text()}"
            yield Figure(name, max(seconds) * 1000, "ms", f"the slowest of {len(routes)}; {peak(turnlight):.0f} MiB")
        assert api.get("/healthz").status_code == api.get("/api/sessions").status_code == 200
        yield Figure("Peak resident memory of all processes", peak(turnlight), "MiB")


def peak(turnlight):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in turnlight.pids())
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def send(port, method, path, headers, body):
    """The answer's status. A number stands for a body of that length, and None for a chunked one without end."""
    length = len(body) if isinstance(body, bytes) else body
    headers = headers | ({"Content-Length": length} if length else {"Transfer-Encoding": "chunked"})
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n" + "".join(f"{k}: {v}\r\n" for k, v in headers.items())
    pending = memoryview(f"{head}\r\n".encode() + (body if isinstance(body, bytes) else b""))
    more = b"" if isinstance(body, bytes) else b"10000\r\n" + b"a" * 2**16 + b"\r\n"
    with socket.create_connection(("127.0.0.1", port)) as connection:
        connection.setblocking(False)
        while not select.select([connection], [connection] if pending else [], [], 60)[0]:
            assert pending, f"{path} did not answer"
            try:
                pending = pending[connection.send(pending) :] or memoryview(more)
            except ConnectionError:
                break
        return int(connection.recv(12).split()[1])


def _cases(turnlight, api):
    from tests.sources import BASE, TOKEN, Source

    source, otel = Source(api), Source(api, {"provider": "otel", "api_key": TOKEN})
    id, key = source.stream["id"], {"Authorization": api.headers["Authorization"], "Content-Type": JSON}
    slug, browser = _sign_in(turnlight, api)
    routes = floods.api_routes(api.get("/api/schema").json(), id)
    yield "JSON API: a body past the limit", routes, key, 10 * MIB + 1, [413]
    yield "JSON API: 9 MiB that are not JSON", routes, key, b"a" * 9 * MIB, [422]
    yield "JSON API: an endless chunked body", routes, key, None, [413]
    yield "JSON API: a gzip bomb", routes, key | GZIP, floods.bomb(), [415]
    yield "JSON API: lists nested 100,000 deep", routes, key, floods.DEEP, [422]
    yield "JSON API: objects nested 100,000 deep", routes, key, floods.DEEP_OBJECT, [422]
    yield "JSON API: three million empty lists", routes, key, floods.MANY_LISTS, [422]

    portal_upload = ("POST", f"/p/{slug}/sources/{id}/uploads")
    pages = [("POST", path) for path in floods.page_routes(slug, id)]
    forms, form = [page for page in pages if page != portal_upload], browser | {"Content-Type": FORM}
    yield "Pages: a body past the limit", forms, form, 10 * MIB + 1, [413]
    yield "Pages: an endless chunked body", forms, form, None, [413]
    yield "Pages: a gzip bomb", forms, form | GZIP, floods.bomb(), [415]
    editor = f"/p/{slug}/sources/{id}/editor"
    start = _editor_form(api, editor, source)
    # The editor answers a mapping that it cannot take with the page and a problem on it.
    yield "Pages: a mapping nested 100,000 deep", [("POST", editor)], form, start + floods.DEEP, [200]
    yield "Pages: a mapping of three million lists", [("POST", editor)], form, start + floods.MANY_LISTS, [200]

    uploads = [("POST", f"{BASE}/streams/{id}/files"), portal_upload]
    upload = key | browser | {"Content-Type": MULTIPART}
    yield "Uploads: a body past the limit", uploads, upload, 4 * 2**30 + 1, [413]
    yield "Uploads: a gzip bomb of 1 GiB", uploads, upload, multipart(floods.bomb()), [422]
    yield "Uploads: a gzip bomb of 10 GiB", uploads, upload, multipart(floods.bomb(b" ", 10_240)), [422]
    yield "Uploads: lists nested 100,000 deep", uploads, upload, multipart(floods.DEEP), [422]
    yield "Uploads: objects nested 100,000 deep", uploads, upload, multipart(floods.DEEP_OBJECT), [422]

    otlp = [("POST", otel.stream["ingest_path"])]
    json, protobuf = ({"Authorization": f"Bearer {TOKEN}", "Content-Type": kind} for kind in (JSON, PROTOBUF))
    yield "OTLP: a body past the limit", otlp, protobuf, 32 * MIB + 1, [413]
    yield "OTLP: an endless chunked body", otlp, protobuf, None, [413]
    yield "OTLP: a gzip bomb", otlp, protobuf | GZIP, floods.bomb(), [413]
    yield "OTLP: lists nested 100,000 deep", otlp, json, floods.DEEP, [400]
    yield "OTLP: objects nested 100,000 deep", otlp, json, floods.DEEP_OBJECT, [400]
    yield "OTLP: 30 million empty fields", otlp, protobuf | GZIP, gzip.compress(field(1, b"") * 30 * MIB), [413]
    yield "OTLP: 5 GB of copies of a resource", otlp, protobuf, floods.spans_that_share_a_large_resource(), [413]

    anonymous = {"Cookie": f"turnlight_csrf={'a' * 32}", "Content-Type": MULTIPART}
    everything = routes + pages + uploads + otlp
    # Django may give up on the first part's headers before the limit is reached.
    yield "No key or account: an endless body", everything, anonymous, None, [302, 400, 401, 413]
    yield "A URL past the limit", [("GET", "/api/sessions?q=".ljust(2**16, "a"))], key, b" ", [414]


def _editor_form(api, path, source):
    """The beginning of the mapping editor's form, up to its JSON."""
    source.upload(b'{"question": "Hi", "answer": "Hello"}')
    source.validate()
    state = re.search(r'name="state" value="([^"]+)"', api.get(path).text)[1]
    return f"state={state}&json=".encode()


def _sign_in(turnlight, api):
    api.get(turnlight.setup_link)
    account = {"username": "owner", "email": "owner@example.com", "password": "correct horse battery"}
    api.post(turnlight.setup_link, data=account, headers={"X-CSRFToken": api.cookies["turnlight_csrf"]})
    slug = api.get("/").headers["Location"].split("/")[2]
    cookies = "; ".join(f"{name}={value}" for name, value in api.cookies.items())
    return slug, {"Cookie": cookies, "X-CSRFToken": api.cookies["turnlight_csrf"]}

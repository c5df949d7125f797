import gzip
import json
import time
import zlib

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from apps.core.times import DAY, HOUR
from apps.imports import otlp
from tests.server import wait_for
from tests.sources import TOKEN, Source, mapping, texts

OTEL = {"provider": "otel", "api_key": TOKEN}
FROM_ROOT = mapping(user={"scope": "root", "path": "/metadata/user.id"})


def span(number, *, trace=None, parent=None, name="turn", session="s1"):
    attributes = {"input.value": f"Q{number}", "output.value": f"A{number}", "user.id": "u1", "session.id": session}
    return {
        "traceId": f"{trace or number:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str((1_700_000_000 + number) * 10**9),
        "endTimeUnixNano": str((1_700_000_001 + number) * 10**9),
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()],
    }


def request_body(spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()


@pytest.fixture
def source(api):
    return Source(api, OTEL)


@pytest.fixture
def push(client, source):
    def send(*spans, body=None, token=TOKEN, content_type="application/json", encoding=""):
        headers = {"Authorization": f"Bearer {token}", "Content-Encoding": encoding}
        response = client.post(source.stream["ingest_path"], body or request_body(spans), content_type, headers=headers)
        source.work()
        return response.status_code

    return send


def test_spans_pushed_to_a_draft_outlive_its_samples_and_are_imported_on_activation(source, push, later):
    assert push(span(1), span(2)) == 200
    assert len(source.sample()["records"]) == 2
    later(source, 3 * DAY)
    assert texts() == []

    source.activate(mapping(), history=False)

    assert texts() == ["Q1", "A1", "Q2", "A2"]


def test_a_child_waits_for_its_root_however_late(source, push, later):
    push(span(1))
    source.activate(FROM_ROOT)

    push(span(3, trace=2, parent=2), span(5, trace=4, parent=4))
    assert source.counts() == {"imported": 1, "pending": 2}
    push(span(2, name="app"))
    assert source.counts() == {"imported": 2, "pending": 1, "excluded": 1}
    later(source, HOUR + 1)
    assert source.counts() == {"imported": 2, "held": 1, "excluded": 1}
    push(span(4, name="app"))

    assert texts()[::2] == ["Q1", "Q3", "Q5"]


def test_a_paused_source_stores_pushes_and_a_disabled_one_refuses_them(source, push):
    push(span(1))
    source.activate(mapping()).operate("pause")
    assert push(span(2)) == 200
    assert source.counts() == {"imported": 1, "pending": 1}
    source.operate("resume")

    source.operate("disable")
    assert push(span(3)) == 409
    source.operate("enable")
    assert push(span(4)) == 200

    assert texts()[::2] == ["Q1", "Q2", "Q4"]


def test_only_the_current_token_is_accepted(source, push):
    assert push(span(1), token="wrong") == push(span(1), token="") == 401

    source.call("PUT", f"{source.connection_path}/credentials", {"revision": 2, "api_key": "next"})

    assert (push(span(1)), push(span(1), token="next")) == (401, 200)


def test_bad_requests_are_refused_and_store_nothing(source, push):
    body = request_body([span(1)])
    assert push(body=b"{") == 400
    assert push(body=b"\xff\xff", content_type="application/x-protobuf") == 400
    assert push(body=body, content_type="text/plain") == 415
    assert push(body=body, encoding="br") == 415
    assert push(body=gzip.compress(body)[:-12], encoding="gzip") == 400
    assert push(body=zlib.compress(body)[:-12], encoding="deflate") == 400
    assert push(body=gzip.compress(b" " * (otlp.MAX_UNPACKED_BYTES + 1), 1), encoding="gzip") == 413
    assert source.counts() == {}
    assert push(body=zlib.compress(body), encoding="deflate") == 200


def test_the_official_exporter_and_a_chunked_request_reach_the_real_server(turnlight):
    source = Source(turnlight.start().api(), OTEL)
    url, headers = turnlight.url + source.stream["ingest_path"], {"Authorization": f"Bearer {TOKEN}"}
    for number, compression in enumerate([Compression.Gzip, Compression.NoCompression]):
        provider = TracerProvider()
        provider.add_span_processor(
            SimpleSpanProcessor(OTLPSpanExporter(url, headers=headers, compression=compression))
        )
        tracer = provider.get_tracer("tests")
        texts = {"input.value": f"Question {number}", "output.value": f"Answer {number}"}
        with tracer.start_as_current_span("app", attributes={"user.id": "u1"}):
            tracer.start_span("turn", attributes={"session.id": "s1", **texts}).end()
        provider.shutdown()
        time.sleep(0.002)
    packed = gzip.compress(request_body([span(1)]))
    chunked = {**headers, "Content-Type": "application/json", "Content-Encoding": "gzip"}
    assert source.client.post(url, content=iter([packed[:20], packed[20:]]), headers=chunked).status_code == 200

    source.activate(FROM_ROOT)
    wait_for(lambda: source.counts() == {"imported": 3, "excluded": 2})

    [session] = turnlight.export()
    assert [message["content"] for message in session["messages"]][::2] == ["Q1", "Question 0", "Question 1"]

import json

import pytest
from google.protobuf.json_format import MessageToJson
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from apps.streams.readers import otlp
from apps.streams.readers.otlp import JSON, PROTOBUF, otlp_error


def read_otlp(body, kind):
    return list(otlp.read_otlp(body, kind))


@pytest.fixture
def batch():
    tracer = TracerProvider(resource=Resource({"service.version": "v2"})).get_tracer("app")
    attributes = {"user.id": 7, "input.value": "a\0XXX", "odd": float("nan"), "openinference.span.kind": "LLM"}
    attributes |= {f"llm.input_messages.{n}.message.content": str(n) for n in (10, 2)}
    with tracer.start_as_current_span("root") as root, tracer.start_as_current_span("chat") as child:
        child.set_attributes(attributes)
        child.add_event("gen_ai.user.message", {"content": "Hi"})
    return encode_spans([child, root])


def test_the_official_encoder_reads_alike_in_every_encoding(batch):
    child, root = records = read_otlp(batch.SerializeToString(), PROTOBUF)
    assert (child["span_parents"], root["is_root"]) == ([root["span_id"]], True)
    assert (child["input"], child["span_attributes"]["type"]) == ("a\ufffdXXX", "llm")
    metadata = child["metadata"]
    assert (metadata["user_id"], metadata["agent_version"], metadata["odd"]) == ("7", "v2", None)
    assert metadata["llm.input_messages"] == [{"content": "2"}, {"content": "10"}]
    assert metadata["gen_ai.input.messages"] == [{"role": "user", "content": "Hi"}]
    for snake_case in (False, True):
        assert read_otlp(MessageToJson(batch, preserving_proto_field_name=snake_case).encode(), JSON) == records


def test_half_a_surrogate_pair_is_replaced(batch):
    body = batch.SerializeToString().replace(b"XXX", b"\xed\xa0\xbd")
    assert read_otlp(body, PROTOBUF)[0]["input"] == "a\ufffd\ufffd"


def test_a_span_nested_too_deeply_costs_only_itself(batch):
    body = json.dumps(json.loads(MessageToJson(batch))).replace('"chat"', "[" * 5000 + "]" * 5000)
    held, root = read_otlp(body.encode(), JSON)
    assert "nested" in held["native"]["unreadable"]
    assert root["metadata"]["agent_version"] == "v2"


def test_an_error_is_a_status_message():
    assert Status.FromString(otlp_error(PROTOBUF, "No.")).message == "No."

"""Spans in OTLP protobuf. Each is parsed alone, because protobuf refuses a whole message over one bad string."""

import re
from base64 import b64encode
from collections.abc import Iterator
from math import isfinite
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from apps.connections.providers.records import Record, unreadable_record
from apps.core.errors import TooLarge
from apps.streams.readers.otlp.protobuf_size import MAX_FIELDS, has_too_many_fields
from apps.streams.readers.otlp.spans import MAX_VALUE_DEPTH, BadSpan, seconds, shared_attributes, span_record, too_deep

_HALF_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]")


def _lenient_messages(*names: str) -> list[Any]:
    """OTLP's own schema, with bytes in place of every string, span and resource."""
    pool = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        messages = list(file.message_type)
        for message in messages:
            messages.extend(message.nested_type)
            for field in message.field:
                if field.type == field.TYPE_STRING or field.name in ("spans", "resource"):
                    field.type = field.TYPE_BYTES
                    field.ClearField("type_name")
        pool.Add(file)
    return [
        message_factory.GetMessageClass(pool.FindMessageTypeByName(f"opentelemetry.proto.{name}")) for name in names
    ]


# TracesData is an ExportTraceServiceRequest on the wire.
_Request, _Span, _Resource = _lenient_messages("trace.v1.TracesData", "trace.v1.Span", "resource.v1.Resource")


def protobuf_records(body: bytes) -> Iterator[Record]:
    """Raises DecodeError when the request cannot be split into spans."""
    for resource_spans in _parse(_Request, body).resource_spans:
        resource = None
        for scope_spans in resource_spans.scope_spans:
            scope = _text(scope_spans.scope.name[:200])
            for data in scope_spans.spans:
                try:
                    if resource is None:
                        resource = _resource(resource_spans.resource)
                    if isinstance(resource, str):
                        raise BadSpan(resource)
                    yield _record(_parse(_Span, data), resource, scope)
                except (BadSpan, DecodeError) as error:
                    reason = str(error) if isinstance(error, BadSpan) else "The span is damaged, or nested too deeply."
                    yield unreadable_record(reason=reason, text=b64encode(data).decode())


def _parse(message_class: Any, data: bytes) -> Any:
    if has_too_many_fields(data, message_class):
        raise TooLarge(f"The request, or one of its spans, has more than {MAX_FIELDS:,} fields. Send smaller batches.")
    return message_class.FromString(data)


def _resource(data: bytes) -> dict[str, Any] | str:
    """Its attributes, or the reason for holding its spans."""
    try:
        return shared_attributes(_attributes(_parse(_Resource, data).attributes))
    except BadSpan as error:
        return str(error)
    except DecodeError:
        return "The span's resource is damaged, or nested too deeply."


def _record(span: Any, resource: dict[str, Any], scope: str) -> Record:
    status = span.status
    return span_record(
        trace_id=span.trace_id.hex(),
        span_id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        name=_text(span.name),
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
        attributes=_attributes(span.attributes),
        events=[
            {
                "name": _text(event.name),
                "time": seconds(event.time_unix_nano),
                "attributes": _attributes(event.attributes),
            }
            for event in span.events
        ],
        failure=_text(status.message) if status.code == trace_pb2.Status.STATUS_CODE_ERROR else None,
        resource=resource,
        scope=scope,
    )


def _text(data: bytes) -> str:
    try:
        return data.decode().replace("\0", "\ufffd")
    except UnicodeDecodeError:
        # JavaScript exporters write half of a surrogate pair as three bytes, which stand for one character.
        return _HALF_SURROGATE.sub(b"\0", data).decode(errors="replace").replace("\0", "\ufffd")


def _attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    return {
        _text(pair.key): _text(text) if (text := (value := pair.value).string_value) else _value(value, depth)
        for pair in pairs
    }


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_VALUE_DEPTH:
        raise too_deep()
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case "string_value":
            return _text(value.string_value)
        case "bool_value":
            return value.bool_value
        case "double_value":
            return value.double_value if isfinite(value.double_value) else None
        case "array_value":
            return [_value(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values, depth + 1)
        case "bytes_value":
            return b64encode(value.bytes_value).decode()
    return None

"""Spans in OTLP/JSON, with keys in camelCase or snake_case."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator, Mapping
from math import isfinite
from typing import Any

from apps.connections.providers.records import Record
from apps.connections.providers.values import as_list, as_object, as_text
from apps.streams.readers.otlp.spans import MAX_VALUE_DEPTH, BadSpan, seconds, shared_attributes, span_record, too_deep
from apps.streams.readers.rows import Row, unreadable

_HEX = re.compile("[0-9a-fA-F]*")
_EMPTY_PARTS = frozenset({"resource", "scope", "schemaUrl", "schema_url"})


def otlp_records(rows: Iterable[Row]) -> Iterator[Record]:
    envelope: Mapping[str, Any] | None = None
    for row in rows:
        span = row.value
        if type(span) is not dict:
            yield unreadable(row, "The span is not a JSON object.")
            continue
        if row.listed_in != "spans" and span.keys() <= _EMPTY_PARTS:
            continue
        if row.envelope is not envelope:
            if envelope is None or row.envelope.get("resource") is not envelope.get("resource"):
                resource = _resource(row.envelope.get("resource"))
            scope = as_text(as_object(row.envelope.get("scope")).get("name"))[:200]
            envelope = row.envelope
        try:
            yield unreadable(row, resource) if isinstance(resource, str) else _record(span, resource, scope)
        except BadSpan as error:
            yield unreadable(row, str(error))


def _resource(resource: Any) -> dict[str, Any] | str:
    """Its attributes, or the reason for holding its spans."""
    try:
        return shared_attributes(_attributes(as_object(resource).get("attributes")))
    except BadSpan as error:
        return str(error)


def _record(span: dict[str, Any], resource: dict[str, Any], scope: str) -> Record:
    get = span.get
    status = as_object(get("status"))
    return span_record(
        trace_id=_id(get("traceId") or get("trace_id")),
        span_id=_id(get("spanId") or get("span_id")),
        parent_id=_id(get("parentSpanId") or get("parent_span_id")),
        name=as_text(get("name")),
        start=_nanos(get("startTimeUnixNano") or get("start_time_unix_nano")),
        end=_nanos(get("endTimeUnixNano") or get("end_time_unix_nano")),
        attributes=_attributes(get("attributes")),
        events=[_event(as_object(event)) for event in as_list(get("events"))],
        failure=as_text(status.get("message")) if status.get("code") in (2, "2", "STATUS_CODE_ERROR") else None,
        resource=resource,
        scope=scope,
    )


def _event(event: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": as_text(event.get("name")),
        "time": seconds(_nanos(event.get("timeUnixNano") or event.get("time_unix_nano"))),
        "attributes": _attributes(event.get("attributes")),
    }


def _id(value: Any) -> str:
    """OTLP asks for hex, but protobuf's own JSON printer writes base64."""
    try:
        if _HEX.fullmatch(value):
            return value.lower()
        return b64decode(value.replace("-", "+").replace("_", "/"), validate=True).hex()
    except TypeError, ValueError:
        if value is None:
            return ""
        raise BadSpan("An id of the span is not hexadecimal text.") from None


def _nanos(value: Any) -> int:
    try:
        return int(value or 0)
    except TypeError, ValueError:
        raise BadSpan("A time of the span is not a whole number of nanoseconds.") from None


def _attributes(pairs: Any, depth: int = 0) -> dict[str, Any]:
    attributes = {}
    try:
        for pair in pairs or ():
            value = pair.get("value")
            text = value.get("stringValue") if value else None
            attributes[str(pair.get("key", ""))] = text if type(text) is str else _value(value, depth)
    except AttributeError, TypeError, ValueError, OverflowError:
        raise BadSpan("The span's attributes are not a list of keys with typed values.") from None
    return attributes


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_VALUE_DEPTH:
        raise too_deep()
    for kind, content in (value or {}).items():
        if content is None:
            continue
        match kind:
            case "stringValue" | "string_value" | "boolValue" | "bool_value" | "bytesValue" | "bytes_value":
                return content
            case "intValue" | "int_value":
                return int(content)
            case "doubleValue" | "double_value":
                return number if isfinite(number := float(content)) else None
            case "arrayValue" | "array_value":
                return [_value(item, depth + 1) for item in content.get("values") or ()]
            case "kvlistValue" | "kvlist_value":
                return _attributes(content.get("values"), depth + 1)
    return None

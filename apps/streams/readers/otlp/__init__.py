"""OTLP/HTTP trace requests as records, and the answers that an exporter expects."""

from collections.abc import Iterable, Iterator
from io import BytesIO

lazy from google.protobuf.message import DecodeError
lazy from opentelemetry.proto.trace.v1.trace_pb2 import Status

from apps.connections.providers.records import Record
from apps.core import jsontext
from apps.core.errors import InvalidInput
from apps.streams.readers.json_rows import document_rows
from apps.streams.readers.otlp.json_spans import otlp_records
from apps.streams.readers.rows import BrokenFile, Row, Unreadable
lazy from apps.streams.readers.otlp.protobuf_spans import protobuf_records

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
MAX_SPANS = 100_000


class InvalidOTLP(InvalidInput):
    code = "invalid_otlp"


class UnsupportedContentType(InvalidInput):
    status = 415
    code = "unsupported_content_type"


def read_otlp(body: bytes, content_type: str) -> Iterator[Record]:
    """Read a request that has been decompressed already. Raises InvalidInput on the way."""
    media_type = _media_type(content_type)
    if media_type == JSON:
        return _json_records(body)
    if media_type in (PROTOBUF, "application/protobuf"):
        return _counted(_protobuf_records(body))
    raise UnsupportedContentType(f"Send OTLP with the Content-Type {PROTOBUF} or {JSON}.")


def otlp_content_type(content_type: str) -> str:
    """The Content-Type of the answer to a request of this type."""
    return JSON if _media_type(content_type) == JSON else PROTOBUF


def otlp_response(content_type: str) -> bytes:
    """An ExportTraceServiceResponse that reports full success."""
    return b"{}" if _media_type(content_type) == JSON else b""


def otlp_error(content_type: str, message: str) -> bytes:
    """A google.rpc.Status. OTLP does not use its code."""
    message = jsontext.storable(message)
    if _media_type(content_type) == JSON:
        return jsontext.encode({"message": message})
    # A span's status keeps its message in field 2, as google.rpc.Status does, which spares a dependency.
    return Status(message=message).SerializeToString()


def _media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def _counted[T](spans: Iterable[T]) -> Iterator[T]:
    for count, span in enumerate(spans):
        if count == MAX_SPANS:
            raise InvalidOTLP(f"A request may hold {MAX_SPANS:,} spans. Send smaller batches.", code="too_many_spans")
        yield span


def _protobuf_records(body: bytes) -> Iterator[Record]:
    try:
        yield from protobuf_records(body)
    except DecodeError:
        raise InvalidOTLP(
            "The body is not an OTLP trace request in protobuf. Check Content-Type and Content-Encoding."
        ) from None


def _json_records(body: bytes) -> Iterator[Record]:
    try:
        yield from otlp_records(filter(_is_span, _counted(document_rows(BytesIO(body).read))))
    except BrokenFile as error:
        raise InvalidOTLP(error.message.removesuffix(" Export it again.")) from None


def _is_span(row: Row) -> bool:
    if row.listed_in:
        return True
    if row.value == {}:
        return False
    cause = row.value.reason if type(row.value) is Unreadable else "It has no resourceSpans list."
    raise InvalidOTLP(f"The body is not an OTLP trace request. {cause} Only traces are accepted.")

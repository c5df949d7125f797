"""Records that are sent to Turnlight: pushed spans and uploaded files."""

from typing import Any, BinaryIO

from django.utils.crypto import constant_time_compare

from apps.connections.models import Kind
from apps.connections.providers.filters import compile_filters
from apps.connections.providers.records import Record
from apps.core.background import wake
from apps.core.errors import Conflict, TurnlightError
from apps.imports.models import Source, SourceState
from apps.streams import inbox
from apps.streams.models import Upload
from apps.streams.uploads import store_file


class WrongToken(TurnlightError):
    status = 401
    code = "invalid_token"


def push_target(source_id: int, *, token: str) -> Source:
    """An unknown source and a wrong token get the same answer."""
    sources = Source.objects.select_related("stream__connection").filter(stream__connection__provider=Kind.OTEL)
    source = sources.filter(pk=source_id).first()
    if not source or not constant_time_compare(token, source.stream.connection.api_key):
        raise WrongToken("Send the source's token as `Authorization: Bearer TOKEN`, to its own ingest path.")
    _require_open(source)
    return source


def push_records(source: Source, records: list[Record]) -> None:
    """On disk when this returns."""
    if inbox.store(source.pk, inbox.Arrivals(compile_filters(source.stream.filters), records)):
        wake()


def upload_file(source: Source, file: BinaryIO, **options: Any) -> Upload:
    if source.stream.connection.provider != Kind.FILE:
        raise Conflict("Files can only be uploaded to a file source.")
    _require_open(source)
    return store_file(source.stream, file, **options)


def _require_open(source: Source) -> None:
    if source.state == SourceState.DISABLED:
        raise Conflict("This source is disabled, so it takes no records. Enable it first.", code="source_disabled")

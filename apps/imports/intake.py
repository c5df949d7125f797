"""Records that are sent to Turnlight: pushed spans and uploaded files."""

from collections.abc import Iterable
from typing import Any, BinaryIO

from django.utils.crypto import constant_time_compare

from apps.connections.models import Kind
from apps.connections.providers.filters import compile_filters
from apps.connections.providers.records import Record
from apps.core.background import wake
from apps.core.errors import Conflict, TooLarge, TurnlightError
from apps.imports.models import Source, SourceState
from apps.projects.services import is_revoked_key
from apps.streams import inbox
from apps.streams.models import Upload
from apps.streams.uploads import store_file

MAX_PUSHED_BYTES = 128 * 2**20
"""As records. Each span gets a copy of its resource, so a small request can stand for a great deal."""


class WrongToken(TurnlightError):
    status = 401
    code = "invalid_token"


def push_target(source_id: int, *, token: str) -> Source:
    """An unknown source and a wrong token get the same answer. So does an API key used as the token, once revoked."""
    sources = Source.objects.select_related("stream__connection").filter(stream__connection__provider=Kind.OTEL)
    source = sources.filter(pk=source_id).first()
    if not source or not constant_time_compare(token, source.stream.connection.api_key) or is_revoked_key(token):
        raise WrongToken("Send the source's token as `Authorization: Bearer TOKEN`, to its own ingest path.")
    _require_open(source)
    return source


def push_records(source: Source, records: Iterable[Record]) -> None:
    """On disk when this returns."""
    batch = inbox.Arrivals(compile_filters(source.stream.filters))
    for record in records:
        batch.add(record)
        if batch.bytes > MAX_PUSHED_BYTES:
            raise TooLarge(f"The spans come to more than {MAX_PUSHED_BYTES // 2**20} MiB. Send smaller batches.")
    if inbox.store(source.pk, batch):
        wake()


def upload_file(source: Source, file: BinaryIO, **options: Any) -> Upload:
    if source.stream.connection.provider != Kind.FILE:
        raise Conflict("Files can only be uploaded to a file source.")
    _require_open(source)
    return store_file(source.stream, file, **options)


def _require_open(source: Source) -> None:
    if source.state == SourceState.DISABLED:
        raise Conflict("This source is disabled, so it takes no records. Enable it first.", code="source_disabled")

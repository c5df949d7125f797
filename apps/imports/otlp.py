"""The OTLP/HTTP endpoint of an `otel` source."""

import gzip
import zlib
from io import BytesIO

from django.http import HttpRequest, HttpResponse
from django.utils.log import log_response
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.core import bodies
from apps.core.errors import InvalidInput, TooLarge, TurnlightError
from apps.core.outages import RETRY_SECONDS, advice_for, outage_of
from apps.imports.intake import push_records, push_target
from apps.projects.api import bearer_token
from apps.streams.readers.otlp import otlp_content_type, otlp_error, otlp_response, read_otlp

MAX_BODY_BYTES = 32 * 2**20
MAX_UNPACKED_BYTES = 64 * 2**20


@csrf_exempt
@require_POST
def receive_traces(request: HttpRequest, id: int) -> HttpResponse:
    kind = request.content_type or ""
    try:
        source = push_target(id, token=bearer_token(request.headers.get("Authorization", "")))
        push_records(source, read_otlp(_unpacked_body(request), kind))
    except TurnlightError as error:
        status = 400 if error.status == 422 else error.status
        return HttpResponse(otlp_error(kind, error.message), otlp_content_type(kind), status=status)
    except Exception as error:
        if not (outage := outage_of(error)):
            raise
        # Exporters send a batch again after a 503, and drop it after a 500.
        body, headers = otlp_error(kind, advice_for(outage)), {"Retry-After": RETRY_SECONDS}
        refusal = HttpResponse(body, otlp_content_type(kind), status=503, headers=headers)
        log_response("Service Unavailable: %s", request.path, response=refusal, request=request, exception=error)
        return refusal
    return HttpResponse(otlp_response(kind), otlp_content_type(kind))


def _unpacked_body(request: HttpRequest) -> bytes:
    encoding = bodies.content_encoding(request)
    if encoding not in ("", "gzip", "deflate"):
        raise bodies.UnsupportedEncoding("Send the request uncompressed, or with gzip or deflate.")
    bodies.allow(request, MAX_BODY_BYTES, "Send smaller batches.")
    body = request.read()
    try:
        if encoding == "gzip":
            body = bodies.read_up_to(MAX_UNPACKED_BYTES + 1, gzip.GzipFile(fileobj=BytesIO(body)).read)
        elif encoding == "deflate":
            body = (stream := zlib.decompressobj()).decompress(body, MAX_UNPACKED_BYTES + 1)
            if not (stream.eof or stream.unconsumed_tail):
                raise EOFError
    except OSError, EOFError, zlib.error:
        raise InvalidInput(f"The body is not valid {encoding} data.") from None
    if len(body) > MAX_UNPACKED_BYTES:
        raise TooLarge(f"The request unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB. Send smaller batches.")
    return body

"""Django sees a chunked request as having no body, and OTLP exporters send them. Nor does it limit uploads."""

from collections.abc import Iterable
from io import BytesIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from apps.core import jsontext

MAX_CHUNKED_BYTES = 32 * 2**20
MAX_BODY_BYTES = 4 * 2**30


def accept_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    def with_length(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        length = environ.get("CONTENT_LENGTH") or ""
        if length.isdecimal() and float(length) > MAX_BODY_BYTES:
            limit = f"{MAX_BODY_BYTES // 2**30} GiB"
            return _too_large(start_response, f"An upload is at most {limit}. Split it, or use `turnlight import`.")
        if not length and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            body = environ["wsgi.input"].read(MAX_CHUNKED_BYTES + 1)
            if len(body) > MAX_CHUNKED_BYTES:
                limit = f"{MAX_CHUNKED_BYTES // 2**20} MiB"
                return _too_large(start_response, f"A body over {limit} needs a Content-Length header.")
            environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return application(environ, start_response)

    return with_length


def _too_large(start_response: StartResponse, message: str) -> Iterable[bytes]:
    start_response("413 Content Too Large", [("Content-Type", "application/json")])
    return [jsontext.encode({"detail": {"code": "too_large", "message": message}})]

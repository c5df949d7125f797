"""Django sees a chunked request as having no body, and OTLP exporters send them."""

from collections.abc import Iterable
from io import BytesIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from apps.core import jsontext

MAX_CHUNKED_BYTES = 32 * 2**20


def accept_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    def with_length(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ.get("CONTENT_LENGTH") and environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            body = environ["wsgi.input"].read(MAX_CHUNKED_BYTES + 1)
            if len(body) > MAX_CHUNKED_BYTES:
                message = f"A body over {MAX_CHUNKED_BYTES // 2**20} MiB needs a Content-Length header."
                start_response("413 Content Too Large", [("Content-Type", "application/json")])
                return [jsontext.encode({"detail": {"code": "too_large", "message": message}})]
            environ |= {"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return application(environ, start_response)

    return with_length

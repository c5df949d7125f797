"""How much of a request's body may be read.

Nothing is read until a view asks, so a caller who is refused costs no memory or disk. A view that takes more than the
usual limit raises it with `allow`, once it knows who is calling.
"""

import gc
from collections.abc import Callable
from io import BytesIO, RawIOBase
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from apps.core.errors import InvalidInput, TooLarge

MAX_ANONYMOUS_BYTES = 64 * 2**10
MAX_UPLOAD_BYTES = 4 * 2**30
BYTES_BETWEEN_COLLECTIONS = 32 * 2**20


class CutShort(InvalidInput):
    status = 400
    code = "incomplete_body"


class UnsupportedEncoding(InvalidInput):
    status = 415
    code = "unsupported_encoding"


def allow(request: HttpRequest, limit: int, advice: str = "") -> None:
    body: _Body = request._stream  # type: ignore[assignment]
    body.limit, body.advice = limit, advice


def allow_upload(request: HttpRequest) -> None:
    refuse_compressed(request)
    allow(request, MAX_UPLOAD_BYTES, "Split the file, or use `turnlight import`.")


def content_encoding(request: HttpRequest) -> str:
    """Empty for a body that is not compressed."""
    encoding = request.META.get("HTTP_CONTENT_ENCODING", "").strip().lower()
    return "" if encoding == "identity" else encoding


def refuse_compressed(request: HttpRequest) -> None:
    if content_encoding(request):
        raise UnsupportedEncoding("This route takes no Content-Encoding. Send the request uncompressed.")


def read_up_to(size: int, read: Callable[[int], bytes]) -> bytes:
    """In pieces, since the web server and `gzip` both set aside twice what they are asked for."""
    data = BytesIO()
    while (left := size - data.tell()) and data.write(read(min(left, 2**20))):
        pass
    return data.getvalue()


class BodyLimits(MiddlewareMixin):
    """Stands before the CSRF check, which reads a form whoever sent it, and before any middleware that can fail."""

    def process_request(self, request: HttpRequest) -> None:
        _Body.free_earlier_ones()
        meta = request.META
        length = int(text) if (text := str(meta.get("CONTENT_LENGTH", ""))).isdecimal() else None
        if length is None:
            if "HTTP_TRANSFER_ENCODING" in meta or meta["SERVER_PROTOCOL"].startswith("HTTP/2"):
                # Django and DRF take a request without a length to be empty, and OTLP exporters send them.
                meta["CONTENT_LENGTH"] = str(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
            else:
                length = 0
        request._stream = _Body(meta["wsgi.input"].read, length)  # type: ignore[assignment]
        _leave_form_unread(request)

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *_: Any) -> HttpResponse | None:
        del request._post, request._files  # type: ignore[attr-defined]
        if request.method != "POST" or getattr(view, "csrf_exempt", False):
            return None
        if not request.user.is_authenticated:
            allow(request, MAX_ANONYMOUS_BYTES, "If you were signed out, sign in again.")
        try:
            refuse_compressed(request)
            request.POST  # noqa: B018 - Django hands `process_exception` only what a view raises.
        except Exception as error:
            if refusal := self.process_exception(request, error):
                return refusal
            raise
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        _leave_form_unread(request)
        if isinstance(error, RequestDataTooBig):
            error = TooLarge(f"The form is larger than {_in_units(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)}.")
        if not isinstance(error, TooLarge | CutShort | UnsupportedEncoding):
            return None
        return render(request, "refused_body.html", {"message": error.message}, status=error.status)


def _leave_form_unread(request: HttpRequest) -> None:
    """Django's error pages would read it, files and all, to look for a CSRF token."""
    if not hasattr(request, "_files"):
        request._mark_post_parse_error()  # type: ignore[attr-defined]


class _Body(RawIOBase):
    _uncollected = 0

    @classmethod
    def free_earlier_ones(cls) -> None:
        """A finished DRF request is in a reference cycle, and the collector counts objects, however large they are."""
        if cls._uncollected > BYTES_BETWEEN_COLLECTIONS:
            cls._uncollected = 0
            gc.collect()

    def __init__(self, read: Callable[[int], bytes], length: int | None) -> None:
        self._read, self._length, self._done = read, length, 0
        self.limit: int = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        self.advice = ""

    def read(self, size: int | None = -1) -> bytes:
        self._check(self._length or 0)
        left = (self.limit + 1 if self._length is None else self._length) - self._done
        wanted = left if size is None or size < 0 else min(size, left)
        data = read_up_to(wanted, self._read)
        self._done += len(data)
        _Body._uncollected += len(data)
        self._check(self._done)
        # The web server reports a broken connection as the end of the body, and half a form must not be saved.
        if len(data) < wanted and self._length is not None:
            raise CutShort("The request ended before its Content-Length.")
        return data

    def _check(self, size: int) -> None:
        if size > self.limit:
            raise TooLarge(f"The request body is larger than {_in_units(self.limit)}. {self.advice}".strip())


def _in_units(size: int) -> str:
    return next(f"{size >> bits} {unit}" for bits, unit in ((30, "GiB"), (20, "MiB"), (10, "KiB")) if size >> bits)

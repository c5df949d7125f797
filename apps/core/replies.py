"""An HTTP transport that gives up on a reply that is endless, trickles, or unpacks too far."""

import time
from collections.abc import Iterator
from typing import Any

import httpcore2
import httpx2

MAX_REPLY_BYTES = 8 * 2**20
"""Unless the request's `max_reply_bytes` extension says otherwise."""


class ReplyTooLarge(httpx2.RequestError):
    pass


class BoundedTransport(httpx2.HTTPTransport):
    """The read timeout is for the whole reply, headers included, and not for each piece of it."""

    def __init__(self, dialler: httpcore2.NetworkBackend, **options: Any) -> None:
        super().__init__(**options)
        self._pool._network_backend = _TimedDialler(dialler)

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        reply = super().handle_request(request)
        return _BoundedReply(reply.status_code, headers=reply.headers, stream=reply.stream, extensions=reply.extensions)


class _BoundedReply(httpx2.Response):
    def iter_bytes(self, chunk_size: int | None = None) -> Iterator[bytes]:
        room = self.request.extensions.get("max_reply_bytes", MAX_REPLY_BYTES)
        for chunk in super().iter_bytes(chunk_size):
            if (room := room - len(chunk)) < 0:
                self.close()
                raise ReplyTooLarge("The reply is too large.", request=self.request)
            yield chunk


class _TimedDialler(httpcore2.NetworkBackend):
    def __init__(self, dialler: httpcore2.NetworkBackend) -> None:
        self._dialler = dialler

    def connect_tcp(self, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        return _TimedStream(self._dialler.connect_tcp(*args, **options))


class _TimedStream(httpcore2.NetworkStream):
    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream, self._asked_at = stream, time.monotonic()

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._stream.write(buffer, timeout)
        self._asked_at = time.monotonic()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if timeout is not None and (timeout := self._asked_at + timeout - time.monotonic()) <= 0:
            raise httpcore2.ReadTimeout("The reply took too long.")
        return self._stream.read(max_bytes, timeout)

    def start_tls(self, *args: Any, **options: Any) -> httpcore2.NetworkStream:
        return _TimedStream(self._stream.start_tls(*args, **options))

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)

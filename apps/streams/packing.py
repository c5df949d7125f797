"""Evidence is stored as compressed JSON."""

import threading
from compression import zstd
from typing import Any

import msgspec


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.compressor = zstd.ZstdCompressor(level=1)


_own = _PerThread()


def compress(json: bytes) -> bytes:
    return _own.compressor.compress(json, zstd.ZstdCompressor.FLUSH_FRAME)


def unpack(evidence: bytes | memoryview, kind: Any = Any) -> Any:
    return msgspec.json.decode(zstd.decompress(evidence), type=kind)

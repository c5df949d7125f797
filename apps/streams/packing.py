"""Evidence is stored as compressed JSON."""

import threading
from typing import Any

import msgspec
import zstandard


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def compress(json: bytes) -> bytes:
    return _codecs.compress(json)


def unpack(evidence: bytes | memoryview, kind: Any = Any) -> Any:
    return msgspec.json.decode(_codecs.decompress(evidence), type=kind)

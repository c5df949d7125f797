from hashlib import blake2b, sha256
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest


def hash64(data: str | bytes) -> int:
    """A stable hash that fits a signed 64-bit column."""
    return int.from_bytes(
        blake2b(data.encode() if isinstance(data, str) else data, digest_size=8).digest(), signed=True
    )


def fingerprint(content: bytes) -> int:
    """Tells whether one thing's content changed. It is much quicker than `hash64`, but collisions can be made."""
    return xxh3_64_intdigest(content) - 2**63


def digest(value: Any) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()

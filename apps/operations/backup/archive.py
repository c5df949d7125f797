"""The backup file: a signature, then one checksummed Zstandard frame of MessagePack parts, each after its length.

The parts are a `Header`, then for each table a `Table` and its `Rows`, and an `End`.
"""

from collections.abc import Iterable, Iterator
from compression import zstd
from typing import Any, BinaryIO

import msgspec

from apps.core.errors import InvalidInput

SIGNATURE = b"Turnlight backup 1\n"
MAX_PART_BYTES = 2**30
_CHUNK_BYTES = 2**12
"""Zstandard can expand its input 32,000 times."""


class Header(msgspec.Struct, tag=True):
    made_at: float
    migrations: list[tuple[str, str]]
    key_fingerprint: str | None


class Table(msgspec.Struct, tag=True):
    name: str
    columns: list[str]
    last_id: int
    """The highest ever given out, since other rows may still mention a deleted one."""


class Rows(msgspec.Struct, tag=True):
    values: list[Any]


class End(msgspec.Struct, tag=True):
    pass


Part = Header | Table | Rows | End


class BadBackup(InvalidInput):
    code = "bad_backup"


def damaged() -> BadBackup:
    return BadBackup("The backup is damaged or cut short.")


def write_parts(file: BinaryIO, parts: Iterable[Part]) -> None:
    file.write(SIGNATURE)
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: True})
    for part in parts:
        packed = msgspec.msgpack.encode(part)
        file.write(packer.compress(len(packed).to_bytes(4)) + packer.compress(packed))
    file.write(packer.flush())


def read_parts(file: BinaryIO) -> Iterator[Part]:
    """Only a file that is read to its end without an error is known to be whole."""
    if file.read(len(SIGNATURE)) != SIGNATURE:
        raise BadBackup("This is not a file that `turnlight backup` wrote.")
    unpacker, decoder = zstd.ZstdDecompressor(), msgspec.msgpack.Decoder(Part)
    buffer, part = bytearray(), None
    try:
        while chunk := file.read(_CHUNK_BYTES):
            buffer += unpacker.decompress(chunk)
            while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
                yield (part := decoder.decode(buffer[4:end]))
                del buffer[:end]
            if end > MAX_PART_BYTES:
                raise damaged()
    except zstd.ZstdError, EOFError, msgspec.DecodeError, UnicodeDecodeError:
        raise damaged() from None
    if buffer or not unpacker.eof or unpacker.unused_data or not isinstance(part, End):
        raise damaged()

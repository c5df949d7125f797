"""From an uploaded file to a stream of text, or to a message that says what the file is instead."""

import codecs
import gzip
import zlib
from io import BufferedIOBase, BufferedReader, RawIOBase
from typing import IO, Any

from apps.core.errors import InvalidInput
from apps.streams.readers.rows import MIB, NOT_UTF8, BrokenFile

MAX_EXPANSION = 200
FREE_EXPANSION = 64 * MIB

_HEAD_BYTES = 64 * 1024
_GZIP = b"\x1f\x8b"
_TOO_FAR = "expands_too_far"
_BINARY = {
    b"PAR1": "is Parquet. Export it as JSON Lines or CSV instead.",
    b"PK\x03\x04": "is a zip archive or an Excel workbook. Unpack the archive, or save the sheet as CSV UTF-8.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook. Save the sheet as CSV UTF-8.",
    b"%PDF-": "is a PDF. Export the conversations as JSON, JSON Lines or CSV instead.",
    b"SQLite format 3\0": "is an SQLite database. Export its table as JSON Lines or CSV.",
    b"\x28\xb5\x2f\xfd": "is compressed with zstd. Unpack it, or use gzip.",
    b"\xfd7zXZ": "is compressed with xz. Unpack it, or use gzip.",
    b"BZh91AY": "is compressed with bzip2. Unpack it, or use gzip.",
    _GZIP: "is compressed twice. Unpack it once.",
}


def open_text(file: IO[bytes]) -> tuple[IO[bytes], str]:
    """The file's bytes, unpacked and rewound, and their beginning as text."""
    file.seek(0)
    packed = file.read(2) == _GZIP
    file.seek(0)
    stream = BufferedReader(_Guarded(gzip.GzipFile(fileobj=file, mode="rb") if packed else file, file), _HEAD_BYTES)
    if packed:
        _refuse_bomb(stream, file)
    head = stream.read(_HEAD_BYTES)
    stream.seek(0)
    for signature, cause in _BINARY.items():
        if head.startswith(signature):
            raise InvalidInput(f"The file {cause}", code="binary_file")
    if head[257:263] in (b"ustar\0", b"ustar "):
        raise InvalidInput("The file is a tar archive. Unpack it and import the files in it.", code="binary_file")
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(head)
    except UnicodeDecodeError as error:
        # JSON is decoded a row at a time, so there a bad byte costs only its row.
        text = head[: error.start].decode("utf-8-sig", errors="ignore")
        if not text.lstrip().startswith(("{", "[")):
            line = text.count("\n") + 1
            raise InvalidInput(f"Line {line}: {NOT_UTF8}", code="not_utf8") from None
    if "\0" in text[:4]:
        raise InvalidInput(NOT_UTF8, code="not_utf8")
    return stream, text


def _refuse_bomb(stream: BufferedIOBase, file: IO[bytes]) -> None:
    """Unpack the beginning and drop it, which is far quicker than reading it as rows."""
    try:
        while file.tell() * MAX_EXPANSION < FREE_EXPANSION and stream.read1(MIB):
            pass
    except BrokenFile as error:
        # A damaged file is reported when the rows before the damage have been read.
        if error.code == _TOO_FAR:
            raise
    stream.seek(0)


class _Guarded(RawIOBase):
    """Limits how far gzip may expand, and keeps the caller's file open when the readers above are closed."""

    def __init__(self, source: Any, file: IO[bytes]) -> None:
        self._source = source
        self._read = getattr(source, "read1", source.read)
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return int(self._source.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._read(len(buffer))
        except EOFError, gzip.BadGzipFile, zlib.error:
            raise BrokenFile("The gzip file is damaged or was cut short. Download it again.", code="bad_gzip") from None
        if self._source.tell() > max(self._file.tell() * MAX_EXPANSION, FREE_EXPANSION):
            raise BrokenFile(
                f"The gzip file expands to more than {MAX_EXPANSION} times its size. Unpack it and import that.",
                code=_TOO_FAR,
            )
        buffer[: len(data)] = data
        return len(data)

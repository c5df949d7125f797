"""Steps through JSON text of any size, a whole value at a time.

An event parser would lose every row after a bad one, and could not put a limit on a row's size.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from apps.core import jsontext
from apps.streams.readers.rows import MAX_RECORD_BYTES, MIB, NOT_UTF8, BrokenFile, Unreadable

WINDOW = MIB
NOT_SMALL = object()

_EXCERPT = 20_000
_SPACE = re.compile(r"(?:[ \t\r\n]+|\xef\xbb\xbf)*")
_SCALAR = re.compile(r"[\w.+-]{1,10000}", re.ASCII)
_STRUCTURE = re.compile(r'["\[\]{}]')
_STRING_PART = re.compile(r'[^"\\]*(?:\\.[^"\\]*){0,1000}', re.DOTALL)
_NOT_A_NUMBER = re.compile(rb'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.DOTALL)
_find_end = json.JSONDecoder(strict=False).raw_decode


def decode(data: bytes) -> Any:
    """The value, or Unreadable. Python writes NaN and Infinity into JSON; they are read as null."""
    try:
        jsontext.check_containers(data)
        try:
            return jsontext.decode(data)
        except jsontext.InvalidJSON:
            if b"NaN" not in data and b"Infinity" not in data:
                raise
            return jsontext.decode(_NOT_A_NUMBER.sub(lambda match: match[1] or b"null", data))
    except jsontext.InvalidJSON as error:
        return Unreadable(NOT_UTF8 if "utf-8" in error.message else error.message, excerpt(data))


def excerpt(data: bytes) -> str:
    return data[:_EXCERPT].decode(errors="replace")


def too_large(start: bytes) -> Unreadable:
    return Unreadable(f"The record is larger than {MAX_RECORD_BYTES // MIB} MiB.", excerpt(start))


class Cursor:
    def __init__(self, read: Callable[[int], bytes], *, start: bytes = b"", line: int = 1) -> None:
        self._read = read
        # One character for each byte, so that the standard library's scanner can say where a value ends.
        self._text = start.decode("latin-1")
        self._at = 0
        self._ended = False
        self.line = line

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._fill()
            self._move(self._end_of(_SPACE))
            if self._ended or len(self._text) - self._at >= WINDOW:
                return self._text[self._at : self._at + 1]

    def accept(self, character: str) -> bool:
        found = self.peek() == character
        self._at += found
        return found

    def small_value(self, *, advance: bool = True) -> Any:
        """The next value if it is valid and lies within the window. Otherwise NOT_SMALL, and the cursor stays."""
        try:
            end = _find_end(self._text, self._at)[1]
        except ValueError, RecursionError:
            return NOT_SMALL
        if end == len(self._text) and not self._ended:
            return NOT_SMALL
        value = decode(self._text[self._at : end].encode("latin-1"))
        if type(value) is Unreadable:
            return NOT_SMALL
        if advance:
            self._move(end)
        return value

    def first_item(self) -> Any:
        """Look into the list that starts here, without moving."""
        at = self._at
        self._at += 1
        self._at = self._end_of(_SPACE)
        item = self.small_value(advance=False)
        self._at = at
        return item

    def take(self, room: int = MAX_RECORD_BYTES) -> tuple[bytes, int]:
        """Pass over the next value, valid or not. Gives its bytes (only the first, if over `room`) and its size."""
        kept, size = bytearray(), 0
        for piece in self._pieces():
            size += len(piece)
            if size <= room or not kept:
                kept += piece.encode("latin-1")
        return bytes(kept if size <= room else kept[:_EXCERPT]), size

    def entries(self, closer: str) -> Iterator[None]:
        """Stop at each entry of the list or object that starts here. The caller consumes the entry."""
        self._at += 1
        while not self.accept(closer):
            yield
            if not self.accept(",") and self.peek() != closer:
                raise self.broken(f"a comma or {closer}")

    def key(self) -> str:
        if self.peek() != '"' or (key := self.small_value()) is NOT_SMALL:
            raise self.broken("a key in double quotes")
        if not self.accept(":"):
            raise self.broken("a colon")
        self.peek()
        return str(key)

    def broken(self, expected: str) -> BrokenFile:
        if self._at >= len(self._text):
            return BrokenFile(f"The JSON breaks off at line {self.line}: it was cut short. Export it again.")
        return BrokenFile(f"The JSON is not valid at line {self.line}: expected {expected}.")

    def _pieces(self) -> Iterator[str]:
        if self.peek() not in ("[", "{", '"'):
            if not (scalar := _SCALAR.match(self._text, self._at)):
                raise self.broken("a value")
            yield self._move(scalar.end())
            return
        depth, in_string = 0, False
        while True:
            text, at = self._text, self._at
            while at < len(text):
                if in_string:
                    end = _STRING_PART.match(text, at).end()  # type: ignore[union-attr]
                    if text[end : end + 1] == '"':
                        in_string, at = False, end + 1
                    elif end == at:  # A backslash whose character has not been read yet.
                        break
                    else:
                        at = end
                elif found := _STRUCTURE.search(text, at):
                    at, in_string = found.end(), found[0] == '"'
                    depth += (found[0] in "[{") - (found[0] in "]}")
                else:
                    at = len(text)
                if not depth and not in_string:
                    yield self._move(at)
                    return
            yield self._move(len(text) if self._ended else at)
            if self._ended:
                raise self.broken("the end of a value")
            self._fill()

    def _end_of(self, pattern: re.Pattern[str]) -> int:
        match = pattern.match(self._text, self._at)
        return match.end() if match else self._at

    def _move(self, end: int) -> str:
        passed = self._text[self._at : end]
        self.line += passed.count("\n")
        self._at = end
        return passed

    def _fill(self) -> None:
        while not self._ended and len(self._text) - self._at < WINDOW:
            more = self._read(WINDOW)
            self._ended = not more
            self._text, self._at = self._text[self._at :] + more.decode("latin-1"), 0

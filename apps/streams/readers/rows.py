"""What the JSON and CSV parsers hand to the reader of a format."""

import re
from collections.abc import Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from apps.connections.providers.records import Record, unreadable_record
from apps.core import jsontext
from apps.core.errors import InvalidInput

MIB = 2**20
# One emoji makes Python spend four bytes on each character of a text, and an import holds a few copies.
MAX_RECORD_BYTES = 16 * MIB
NOT_UTF8 = "The text is not UTF-8. Save the file again as UTF-8 (in Excel, choose CSV UTF-8)."

_NOT_A_NAME = re.compile(r"\(.*\)|[\W_]+")


class Unreadable(NamedTuple):
    reason: str
    text: str


class Row(NamedTuple):
    line: int
    value: Any  # A JSON value, a CSV row as a dict of texts, or Unreadable.
    listed_in: str = ""  # The key of the list that held the row.
    envelope: Mapping[str, Any] = MappingProxyType({})  # The other members of the objects around that list.


class BrokenFile(InvalidInput):
    """Nothing beyond this point of the file can be read."""

    code = "broken_file"


class Notes(list[str]):
    """What the user should know about how the file was read, each thing once."""

    def add(self, note: str) -> None:
        if note not in self:
            self.append(note)


def unreadable(row: Row, reason: str = "") -> Record:
    if type(row.value) is Unreadable:
        reason, text = row.value
    else:
        text = jsontext.encode(row.value).decode()
    return unreadable_record(reason=f"Line {row.line}: {reason}", text=text)


def plain_name(name: str) -> str:
    """`Session ID`, `sessionId` and `session_id` are one name. A remark in brackets is no part of it."""
    return _plain_name(name[:100])


@lru_cache(maxsize=4096)
def _plain_name(name: str) -> str:
    return _NOT_A_NAME.sub("", name).casefold()

"""Decoding a reply so that one bad row does not cost its page."""

import re
from collections.abc import Iterator
from typing import Any

from apps.connections.providers.values import BadRow
from apps.core import jsontext

_STRING_OR_BRACKETS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)


def decode_reply(body: bytes, rows_key: str | None) -> Any:
    """`rows_key` names the list of rows in the reply's object. A row that cannot be decoded becomes a `BadRow`."""
    try:
        return jsontext.decode(body)
    except jsontext.InvalidJSON:
        if rows_key is None:
            raise
    # No parser can skip a value that is nested too deep for it, so the rows are cut out and decoded one by one.
    frame, rows, done = bytearray(), list[Any](), 0
    for start, end in _third_level(body):
        frame += body[done:start] + b"[%d]" % len(rows)
        rows.append(_decode_row(body[start:end].decode(errors="replace")))
        done = end
    reply = jsontext.decode(bytes(frame) + body[done:])
    if type(reply) is dict and type(reply.get(rows_key)) is list:
        reply[rows_key] = [rows[row[0]] if type(row) is list else row for row in reply[rows_key]]
    return reply


def _third_level(body: bytes) -> Iterator[tuple[int, int]]:
    depth = start = 0
    for match in _STRING_OR_BRACKETS.finditer(body):
        if match.lastindex == 1:
            depth += 1
            if depth == 3:
                start = match.start()
        elif match.lastindex == 2:
            depth -= 1
            if depth == 2:
                yield start, match.end()


def _decode_row(text: str) -> Any:
    try:
        return jsontext.decode(text)
    except jsontext.InvalidJSON as error:
        return BadRow(error.message, text)

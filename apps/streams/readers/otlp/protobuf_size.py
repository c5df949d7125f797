"""Counts a protobuf message's fields before it is parsed. Two bytes on the wire can take a hundred in memory."""

from typing import Any

from apps.core.jsontext import MAX_CONTAINERS as MAX_FIELDS

_FIXED_WIDTHS = {1: 8, 5: 4}


def has_too_many_fields(data: bytes, message_class: Any) -> bool:
    """Damage is left for the parser to report."""
    if len(data) <= 2 * MAX_FIELDS:
        return False
    room, messages = MAX_FIELDS, [(0, len(data), message_class.DESCRIPTOR)]
    while messages:
        at, end, descriptor = messages.pop()
        fields = descriptor.fields_by_number
        while at < end:
            if (room := room - 1) < 0:
                return True
            tag, at = _varint(data, at)
            if tag & 7 == 2:
                size, at = _varint(data, at)
                if size and (field := fields.get(tag >> 3 & 0x1FFFFFFF)) and field.message_type:
                    messages.append((at, min(at + size, end), field.message_type))
                at += size
            elif tag & 7 == 0:
                at = _varint(data, at)[1]
            else:
                at += _FIXED_WIDTHS.get(tag & 7, 0)
    return False


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    for byte in data[at : at + 10]:
        value |= (byte & 127) << shift
        shift, at = shift + 7, at + 1
        if byte < 128:
            break
    return value, at

"""Prompts are JSON, and tool calls are JSON inside that, so an escape may stand in a value or right before it."""

import re
from bisect import bisect_left

_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+(?:([nrt/])|u([0-9a-fA-F]{4}))|%(40|2[bB])")
_SHORT = {"n": "\n", "r": "\r", "t": "\t", "/": "/"}


class Unescaped:
    """`text` has each escape, however deeply nested, as the character that it stands for. Quotes stay as they were."""

    def __init__(self, source: str) -> None:
        self._places: list[int] = []
        self._shifts = [0]
        self.text = _ESCAPE.sub(self._decode, source) if "\\" in source or "%" in source else source

    def in_source(self, place: int) -> int:
        return place + self._shifts[bisect_left(self._places, place)]

    def _decode(self, escape: re.Match[str]) -> str:
        self._places.append(escape.start() - self._shifts[-1])
        self._shifts.append(self._shifts[-1] + len(escape[0]) - 1)
        return _SHORT[escape[1]] if escape[1] else chr(int(escape[2] or escape[3], 16))

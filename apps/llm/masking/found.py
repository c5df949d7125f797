from typing import NamedTuple

CARD, EMAIL, PHONE, KEY = "CARD", "EMAIL", "PHONE", "KEY"


class Found(NamedTuple):
    start: int
    end: int
    kind: str
    value: str
    """The same however it is spelt."""

    is_sure: bool = True
    """If not, it is hidden only when the prompt has the same value in a place where it is."""

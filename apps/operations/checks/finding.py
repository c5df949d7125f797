from typing import Any

from msgspec import Struct


class Finding(Struct, frozen=True):
    title: str
    detail: str
    facts: dict[str, Any] = {}


Findings = dict[int, Finding | None]
"""By subject. None says that an open incident goes on, and opens none."""

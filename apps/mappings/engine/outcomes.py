"""What goes into the engine beside the mapping, and what comes out."""

from collections.abc import Callable, Collection, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from apps.connections.providers.records import Record
from apps.conversations.turns import KnownMessage, NewTurn, SessionKey

Earlier = Callable[[Collection[SessionKey]], Mapping[SessionKey, Sequence[KnownMessage]]]
"""Fetches the stored messages of sessions. Called at most once a run, and only for layouts that need them."""


class Trace(Struct):
    """Every span known of one trace, the mapped ones included."""

    records: list[Record]
    complete: bool = True
    """False when the lookup was cut off or failed, so that the absence of a span proves nothing."""


class Disposition(StrEnum):
    READY = "ready"
    PENDING = "pending"
    HELD = "held"
    EXCLUDED = "excluded"


class Outcome(Struct, kw_only=True):
    disposition: Disposition
    errors: tuple[str, ...] = ()
    """Reason codes for anything but a ready record, the main one first."""

    turn: NewTurn | None = None
    retry_at: float | None = None
    """When the passing of time alone may change a pending outcome."""

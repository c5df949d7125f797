"""Keeps out of a project what was erased from it, and what is older than it retains."""

import math
import secrets
import time
from collections.abc import Collection, Iterable
from enum import StrEnum
from hashlib import blake2b

from apps.conversations.models import Gate, Learning, Session, Tombstone
from apps.conversations.turns import NewTurn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import DAY, day_of


class Barred(StrEnum):
    ERASED = "erased"
    EXPIRED = "expired"


class Kind(StrEnum):
    USER = "user"
    USERS_SESSION = "user's session"
    SESSION = "session"
    """Whoever's it is."""

    STRAY_SESSION = "stray session"
    """Only in a record that names no user."""

    TRACE = "trace"
    RECORD = "record"
    LEARNING = "learning"


Mark = tuple[str, ...]
"""A `Kind`, then the ids."""


def marks_of(user_id: str, session_id: str) -> tuple[Mark, ...]:
    """Any one of these bars a session."""
    return (Kind.USER, user_id), (Kind.SESSION, session_id), (Kind.USERS_SESSION, user_id, session_id)


def cutoff_of(retention_days: int | None) -> float:
    """Whole UTC days expire at once, and nothing goes before it is that many days old."""
    return (day_of(time.time()) - retention_days) * DAY if retention_days else -math.inf


class Bar:
    """A project's gate as it was when read. Read it after taking the lock under which the rows are written."""

    def __init__(self, gate: Gate) -> None:
        self.project_id = gate.project_id
        self.cutoff = cutoff_of(gate.retention_days)
        self.has_erasures = bool(gate.key)
        self._hasher = blake2b(key=gate.key.encode(), digest_size=8)

    def among(self, marks: Iterable[Mark]) -> set[Mark]:
        """Those that have a tombstone."""
        if not self.has_erasures:
            return set()
        keys = {(self.project_id, self._digest(mark)): mark for mark in set(marks)}
        identity = ("project_id", "digest")
        return {keys[row] for row in bulk.lookup(Tombstone, identity, by=identity, keys=keys)}

    def add(self, marks: Iterable[Mark]) -> None:
        # In order, so that two writers never wait for each other.
        rows = [Tombstone(project_id=self.project_id, digest=digest) for digest in sorted(map(self._digest, marks))]
        Tombstone.objects.bulk_create(rows, ignore_conflicts=True)

    def lift(self, marks: Iterable[Mark]) -> bool:
        """Whether any had a tombstone."""
        rows = Tombstone.objects.filter(project_id=self.project_id, digest__in=[*map(self._digest, marks)])
        return bool(rows.delete()[0])

    def _digest(self, mark: Mark) -> int:
        hasher = self._hasher.copy()
        hasher.update("\0".join(mark).encode())
        return int.from_bytes(hasher.digest(), signed=True)


def bar_of(project_id: int) -> Bar | None:
    """None for a project that bars nothing, at the cost of one index probe."""
    if not bulk.lookup(Gate, ("project_id",), by=("project_id",), keys=[(project_id,)]):
        return None
    return Bar(Gate.objects.get(pk=project_id))


def keyed_bar(project_id: int) -> Bar:
    """One that can take tombstones. Call under the project's lock."""
    gate, _ = Gate.objects.get_or_create(project_id=project_id)
    if not gate.key:
        gate.key = secrets.token_hex(32)
        gate.save(update_fields=["key"])
    return Bar(gate)


def barred_turns(project_id: int, turns: Collection[NewTurn]) -> dict[str, Barred]:
    """Why each of the turns that may not be stored is barred, by origin."""
    if not (bar := bar_of(project_id)):
        return {}
    sessions = {(turn.user_id, turn.session_id) for turn in turns}
    found = bar.among(mark for key in sessions for mark in marks_of(*key))
    barred = {turn.origin: Barred.EXPIRED for turn in _expired(bar, turns)}
    for turn in turns if found else ():
        if not found.isdisjoint(marks_of(turn.user_id, turn.session_id)):
            barred[turn.origin] = Barred.ERASED
    return barred


def barred_learnings(project_id: int, names: Collection[tuple[str, str]]) -> set[tuple[str, ...]]:
    """Of these kinds and ids, those that went with an erasure and that no stored session has named since."""
    bar = bar_of(project_id)
    erased = {mark[1:] for mark in bar.among((Kind.LEARNING, *name) for name in names)} if bar else set()
    keys = [(project_id, kind, hash64(id)) for kind, id in erased]
    stored = bulk.lookup(Learning, ("kind", "learning_id"), by=("project_id", "kind", "id_hash"), keys=keys)
    return erased.difference(stored)


def _expired(bar: Bar, turns: Collection[NewTurn]) -> list[NewTurn]:
    """A session that is stored may still gain old turns, since it is kept whole for as long as it goes on."""
    begun = (turn for turn in turns if turn.created_at < bar.cutoff)
    old = [turn for turn in begun if all(message.created_at < bar.cutoff for message in turn.messages)]
    keys = {(bar.project_id, hash64(turn.session_id), hash64(turn.user_id)) for turn in old}
    stored = bulk.lookup(Session, ("user_id", "session_id"), by=("project_id", "session_hash", "user_hash"), keys=keys)
    going_on = set(stored)
    return [turn for turn in old if (turn.user_id, turn.session_id) not in going_on]

"""The session rows of a batch of turns, and the summary that each carries."""

from collections.abc import Collection, Iterable
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import astuple

from apps.conversations.days import mark_days_dirty
from apps.conversations.models import Hold, Judging, Message, Session, Turn
from apps.conversations.turns import NewTurn, SessionKey
from apps.core import bulk
from apps.core.hashing import hash64

_NOT_THE_USER = frozenset({"agent", "assistant", "system", "tool", "internal", "developer", "function"})


def is_user(role: str) -> bool:
    return role.lower() not in _NOT_THE_USER


class Summary(Struct):
    revision: int = 0
    started_at: float = float("inf")
    last_message_at: float = float("-inf")
    active_at: float = 0.0
    message_count: int = 0
    user_turns: int = 0
    source: str = ""
    agent_version: str = ""
    hold: str = Hold.NONE.value
    hold_channel: int | None = None
    dated_at: float = 0.0
    date_pinned: bool = False
    holdout: bool = False
    evaluation_only: bool = False
    judging: str = Judging.PENDING.value
    has_outcome: bool = False
    id: int = 0
    """Zero until the row exists."""

    def cover(self, first: float, last: float, turn: NewTurn | Turn) -> None:
        if first < self.started_at:
            self.started_at, self.source = first, turn.source
            if not self.date_pinned:
                self.dated_at = first
        if last >= self.last_message_at:
            self.last_message_at, self.agent_version = last, turn.agent_version

    def label(self, turn: NewTurn | Turn) -> None:
        self.holdout = self.holdout or turn.holdout
        self.evaluation_only = self.evaluation_only or turn.evaluation_only


_COLUMNS = Summary.__struct_fields__
_IDENTITY = ("project_id", "session_hash", "user_hash")


def find_sessions(project_id: int, keys: Iterable[SessionKey]) -> dict[SessionKey, Summary]:
    identities = {(project_id, hash64(session_id), hash64(user_id)) for user_id, session_id in keys}
    rows = bulk.lookup(Session, ("user_id", "session_id", *_COLUMNS), by=_IDENTITY, keys=identities)
    return {(row[0], row[1]): Summary(*row[2:]) for row in rows}


def save_sessions(project_id: int, sessions: dict[SessionKey, Summary]) -> None:
    bulk.update(Session, _COLUMNS[:-1], [astuple(summary) for summary in sessions.values() if summary.id])
    new = [(key, summary) for key, summary in sessions.items() if not summary.id]
    for (_, summary), id in zip(new, bulk.reserve_ids(Session, len(new)), strict=True):
        summary.id = id
    bulk.insert(
        Session,
        (*_IDENTITY, "user_id", "session_id", "draw", *_COLUMNS),
        [
            (project_id, hash64(key[1]), hash64(key[0]), *key, _draw(project_id, key), *astuple(summary))
            for key, summary in new
        ],
    )


def _draw(project_id: int, key: SessionKey) -> float:
    digest = sha256(f"{project_id}\0{key[0]}\0{key[1]}".encode()).digest()
    return (int.from_bytes(digest[:8]) >> 11) / 2**53


def recount_sessions(project_id: int, ids: Collection[int]) -> None:
    """Rebuild the summaries of sessions that lost messages, and delete those that are left with none."""
    keys = [(id,) for id in ids]
    old = [Summary(*row) for row in bulk.lookup(Session, _COLUMNS, by=("id",), keys=keys)]
    new = {
        was.id: Summary(
            was.revision + 1,
            active_at=was.active_at,
            hold=was.hold,
            hold_channel=was.hold_channel,
            dated_at=was.dated_at,
            date_pinned=was.date_pinned,
            has_outcome=was.has_outcome,
            id=was.id,
        )
        for was in old
    }
    labels = ("session_id", "source", "agent_version", "holdout", "evaluation_only")
    turns = Turn.objects.filter(session_id__in=ids).only(*labels).in_bulk()
    for turn in turns.values():
        new[turn.session_id].label(turn)
    columns = ("turn_id", "session_id", "role", "created_at")
    for turn_id, session_id, role, created_at in sorted(bulk.lookup(Message, columns, by=("session_id",), keys=keys)):
        summary = new[session_id]
        summary.cover(created_at, created_at, turns[turn_id])
        summary.message_count += 1
        summary.user_turns += is_user(role)
    kept = [summary for summary in new.values() if summary.message_count]
    bulk.update(Session, _COLUMNS[:-1], [astuple(summary) for summary in kept])
    Session.objects.filter(pk__in=[id for id, summary in new.items() if not summary.message_count]).delete()
    mark_days_dirty(project_id, [summary.dated_at for summary in (*old, *kept)])

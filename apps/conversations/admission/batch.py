"""New turns, merged in memory with what is stored and then written together."""

import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from apps.conversations.admission import learnings
from apps.conversations.admission.sessions import Summary, find_sessions, is_user, save_sessions
from apps.conversations.days import mark_parts_dirty
from apps.conversations.models import Hold, Judging, Message, Turn
from apps.conversations.turns import AGENT_ROLES, NewMessage, NewTurn, SessionKey
from apps.core import bulk, jsontext
from apps.core.hashing import fingerprint, hash64

_TURN = ("id", "project_id", "session_id", "origin", "origin_hash", "channel", "trace_id", "created_at", "size")
_TURN_LABELS = ("agent_version", "source", "holdout", "evaluation_only", "digest")
_BODY = ("learnings", "content", "shadow", "shadow_is_new", "tool_calls")
_MESSAGE = ("turn_id", "role", "created_at", *Message.IN_ORDER, *_BODY)
_PENDING = Judging.PENDING.value


def digest_of(turn: NewTurn) -> int:
    """Covers all that a judge could see; scores may change without it."""
    labels = (turn.user_id, turn.session_id, turn.agent_version, turn.source, turn.holdout, turn.evaluation_only)
    return fingerprint(msgspec.msgpack.encode((labels, turn.messages)))


class _Place(Struct, gc=False):
    """A message's place in a session, and the turn that has the best claim to it: the lowest rank."""

    rank: tuple[float, int, str]
    stored_id: int = 0
    message: NewMessage | None = None
    turn_number: int = 0


class Batch:
    def __init__(self, project_id: int, turns: Sequence[NewTurn]) -> None:
        self.project_id = project_id
        self._stored = find_sessions(project_id, {(turn.user_id, turn.session_id) for turn in turns})
        self._places = self._stored_places(turns)
        self._old_dates = {each.id: (each.dated_at, each.has_outcome) for each in self._stored.values()}
        self._sessions: dict[SessionKey, Summary] = {}
        self._turns: list[NewTurn] = []

    def unknown_messages(self, turn: NewTurn) -> int:
        places = self._places.get((turn.user_id, turn.session_id), {})
        return len({message.key for message in turn.messages} - places.keys())

    def add(self, turn: NewTurn, *, active_at: float | None) -> int:
        """Returns how many of its messages are new."""
        key = (turn.user_id, turn.session_id)
        summary = self._sessions.get(key) or self._sessions.setdefault(key, self._stored.get(key) or Summary())
        places = self._places.setdefault(key, {})
        rank, number = (turn.created_at, len(turn.messages), turn.origin), len(self._turns)
        self._turns.append(turn)

        added, times = 0, []
        for message in turn.messages:
            place = places.get(message.key)
            if place is None:
                places[message.key] = _Place(rank, 0, message, number)
                added += 1
                summary.user_turns += is_user(message.role)
            elif rank < place.rank:
                place.rank, place.message, place.turn_number = rank, message, number
            else:
                continue
            times.append(message.created_at)
        if times:
            summary.cover(float(min(times)), float(max(times)), turn)
            summary.message_count += added
            summary.revision += 1
            summary.judging = _PENDING
            summary.active_at = max(summary.active_at, float(active_at or min(max(times), time.time())))
        summary.label(turn)
        if turn.finishes:
            summary.active_at = 0.0
        return added

    def save(self, *, channel: int | None, awaited: bool) -> None:
        if not self._turns:
            return
        for summary in self._sessions.values():
            # What one channel's budget cut short, another may bring whole.
            if awaited and (not summary.hold or (summary.hold == Hold.INCOMPLETE and summary.hold_channel != channel)):
                summary.hold, summary.hold_channel = Hold.AWAITED.value, channel
        save_sessions(self.project_id, self._sessions)
        turn_ids = bulk.reserve_ids(Turn, len(self._turns))
        numbered = list(zip(turn_ids, self._turns, strict=True))
        bulk.insert(Turn, (*_TURN, *_TURN_LABELS), [self._turn_row(id, turn, channel) for id, turn in numbered])
        self._save_messages(turn_ids)
        learnings.add_scores({id: turn.scores for id, turn in numbered if turn.scores})
        dates = [(summary.dated_at, summary.has_outcome) for summary in self._sessions.values()]
        mark_parts_dirty(self.project_id, [*dates, *self._old_dates.values()])

    def _turn_row(self, id: int, turn: NewTurn, channel: int | None) -> bulk.Row:
        return (
            id,
            self.project_id,
            self._sessions[turn.user_id, turn.session_id].id,
            turn.origin,
            hash64(turn.origin),
            channel,
            turn.trace_id,
            float(turn.created_at),
            len(turn.messages),
            turn.agent_version,
            turn.source,
            turn.holdout,
            turn.evaluation_only,
            digest_of(turn),
        )

    def _save_messages(self, turn_ids: Sequence[int]) -> None:
        written = [
            (summary.id, place, place.message)
            for key, summary in self._sessions.items()
            for place in self._places[key].values()
            if place.message
        ]
        learning_ids = learnings.catalogue(
            self.project_id, (use for *_, message in written for use in message.learnings)
        )
        new, changed, uses, recount = [], [], set(), set()
        for session_id, place, message in written:
            pairs = [(learning_ids[use.kind, use.learning_id], use.cited) for use in message.learnings]
            if pairs:
                uses.update([(session_id, *pair) for pair in pairs])
            sort_at, thread, ordinal = message.position
            row = (
                turn_ids[place.turn_number],
                message.role,
                float(message.created_at),
                float(sort_at),
                thread,
                ordinal,
                jsontext.encode(pairs).decode() if pairs else None,
                message.content,
                message.shadow,
                bool(message.shadow) and message.role.lower() in AGENT_ROLES,
                jsontext.encode(message.tool_calls).decode() if message.tool_calls else None,
            )
            if place.stored_id:
                changed.append((*row, place.stored_id))
                recount.add(session_id)
            else:
                new.append((*row, session_id, message.key))
        bulk.insert(Message, (*_MESSAGE, "session_id", "key"), new)
        bulk.update(Message, _MESSAGE, changed)
        learnings.add_uses(uses, known_sessions=self._old_dates)
        learnings.recount_uses(recount)

    def _stored_places(self, turns: Sequence[NewTurn]) -> dict[SessionKey, dict[int, _Place]]:
        wanted = {
            (summary.id, message.key)
            for turn in turns
            if (summary := self._stored.get((turn.user_id, turn.session_id)))
            for message in turn.messages
        }
        messages = bulk.lookup(Message, ("session_id", "key", "id", "turn_id"), by=("session_id", "key"), keys=wanted)
        owners = bulk.lookup(
            Turn, ("id", "created_at", "size", "origin"), by=("id",), keys={row[3:] for row in messages}
        )
        ranks = {row[0]: row[1:] for row in owners}
        key_of = {summary.id: key for key, summary in self._stored.items()}
        places: dict[SessionKey, dict[int, _Place]] = {}
        for session_id, key, id, turn_id in messages:
            places.setdefault(key_of[session_id], {})[key] = _Place(ranks[turn_id], id)
        return places

"""Checks of histories and events against the messages that a session has already."""

from collections.abc import Iterable, Mapping
from itertools import groupby

from apps.conversations.turns import USER, KnownMessage, NewTurn, SessionKey

from .layouts import branch_hash
from .outcomes import Earlier
from .reading import Reading

CHECKED_LAYOUTS = ("history_ids", "history_append", "message_event")

Known = dict[int, KnownMessage]
Position = tuple[float, int, int]


def needs_checking(reading: Reading) -> bool:
    return reading.turn is not None and reading.rules[0].turn_layout in CHECKED_LAYOUTS


def reconcile(
    readings: Iterable[Reading],
    *,
    earlier: Earlier,
    now: float,
    final: bool,
    append_late: bool,
    first_seen: Mapping[str, float],
) -> None:
    """Hold the readings that contradict what is known, and make events wait for the gaps before them."""
    histories: dict[SessionKey, list[Reading]] = {}
    events: dict[SessionKey, list[Reading]] = {}
    for reading in filter(needs_checking, readings):
        turn, group = _turn(reading), histories if reading.sequence is None else events
        group.setdefault((turn.user_id, turn.session_id), []).append(reading)
    if not (histories or events):
        return
    stored = earlier(histories.keys() | events.keys())
    for session in histories.keys() | events.keys():
        known = {message.key: message for message in stored.get(session, ())}
        for reading in histories.get(session, ()):
            _check(reading, known)
        if session not in events:
            continue
        last_of_branch = {position[1]: position for position in sorted(message.position for message in known.values())}
        in_order = sorted(events[session], key=lambda reading: (reading.branch, reading.sequence))
        for branch, readings_of_branch in groupby(in_order, key=lambda reading: reading.branch):
            run = list(readings_of_branch)
            deadlines = [first_seen.get(each.record["id"], now) + each.rules[0].settle_seconds for each in run]
            waits = [None if final or deadline <= now else deadline for deadline in deadlines]
            last = last_of_branch.get(branch_hash("message_event", branch))
            _admit_events(run, waits, known, last, append_late=append_late)


def _check(reading: Reading, known: Known) -> None:
    turn = _turn(reading)
    for message in turn.messages:
        before = known.get(message.key)
        if before and before.origin != turn.origin:
            if before.content != message.content or before.role != message.role:
                reading.hold("history_edited")
                return
            reading.already_known += 1
    for message in turn.messages:
        if message.key not in known or known[message.key].origin == turn.origin:
            known[message.key] = KnownMessage(message.key, message.role, message.content, message.position, turn.origin)


def _admit_events(
    run: list[Reading], waits: list[float | None], known: Known, last: Position | None, *, append_late: bool
) -> None:
    """Take one branch's events in order of sequence, after the `last` that is known of it.

    `waits` has the time until which each may wait for a gap.
    """
    # Once an event goes in, those before it would be late, so none waits longer than any after it.
    for place in reversed(range(len(run) - 1)):
        own, following = waits[place], waits[place + 1]
        waits[place] = own and following and min(own, following)
    reached = last[0] if last else -1
    for reading, wait in zip(run, waits, strict=True):
        sequence, messages = reading.sequence or 0, _turn(reading).messages
        # Counting may start at 0 or 1. An agent's message at 1 usually answers a 0 that is still on its way.
        follows = sequence <= reached + 1 or (sequence == 1 and (not messages or messages[0].role == USER))
        if not messages:
            reached = max(reached, sequence) if follows else reached
            continue
        message = messages[0]
        if message.key in known:
            message.position = known[message.key].position
        elif last and sequence < last[0]:
            if not append_late:
                reading.hold("late_message")
                continue
            message.position = last[0], last[1], last[2] + 1
            reading.note("appended_late")
        elif wait and not follows:
            reading.wait("sequence_gap")
            reading.retry_at = wait
            continue
        _check(reading, known)
        last = max(last or message.position, message.position)
        reached = max(reached, sequence)


def _turn(reading: Reading) -> NewTurn:
    assert reading.turn
    return reading.turn

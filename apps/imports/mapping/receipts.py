"""Stores what the engine made of some entries: their turns, and each entry's new state."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import astuple, replace

from apps.connections.models import Kind
from apps.conversations.admission import Admitted, admit, retract
from apps.conversations.barring import Barred
from apps.conversations.models import Message, Turn
from apps.conversations.turns import NewTurn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.imports import backfill
from apps.imports.mapping.barred import drop_barred
from apps.imports.mapping.faults import IMPORT_FAILED, isolating
from apps.imports.models import Backfill, Source
from apps.imports.reading.lookups import PENDING_SECONDS, next_try
from apps.mappings.engine.outcomes import Disposition, Outcome
from apps.streams.models import InboxRecord, State, lock_stream
from apps.streams.traces import Entry

Ready = tuple[Entry, NewTurn]

_IMPORTED, _REPLAYED, _HELD, _EXCLUDED = (
    state.value for state in (State.IMPORTED, State.REPLAYED, State.HELD, State.EXCLUDED)
)
_PROGRESS = ["messages", "history_messages", "backfill", "required_total", "cut_at", "holds_sessions"]


class Receipt(Struct, frozen=True, gc=False):
    state: int
    due_at: float | None = None
    reason: str = ""
    other_reasons: str = ""
    mapping_revision: int | None = None
    messages: int = 0


def store_outcomes(
    source: Source,
    targets: Sequence[Entry],
    outcomes: Sequence[Outcome],
    *,
    now: float,
    unread_before: float = 0,
    context: Sequence[Entry] = (),
    overwrite: bool = False,
) -> dict[int, Receipt]:
    """Call in a transaction that holds the source's row. `context` entries are marked as seen. Returns by entry id."""
    receipts = {entry.id: Receipt(State.CONTEXT.value) for entry in context}
    ready, withdrawn = [], []
    for entry, outcome in zip(targets, outcomes, strict=True):
        if outcome.disposition is Disposition.READY and outcome.turn:
            ready.append((entry, outcome.turn))
            continue
        receipts[entry.id] = receipt = _unadmitted(source, entry, outcome, now=now, unread_before=unread_before)
        if receipt.state in (_HELD, _EXCLUDED):
            withdrawn.append(entry)

    repeating = _withdraw(source, withdrawn)
    admitted, barred = _admit(source, ready, overwrite=overwrite or source.overwrites)
    receipts |= admitted
    source.save(update_fields=_PROGRESS)
    _write(source, [*context, *targets], receipts)
    drop_barred(source, [*context, *targets], turns=admitted, barred=barred)
    if repeating:
        again = source.stream.records.filter(trace_hash__in=map(hash64, repeating), state__in=[_IMPORTED, _REPLAYED])
        again.update(state=State.NEW)
    return receipts


def _withdraw(source: Source, entries: Sequence[Entry]) -> list[str]:
    """Remove any turns that these records made. Returns the traces that should then be admitted again.

    A record's own count cannot tell: an older history that is replayed takes over the messages that it repeats.
    """
    by_turn = {(entry.record["id"], entry.record["root_span_id"], source.pk): entry for entry in entries}
    keys = {(source.project_id, hash64(origin)) for origin, *_ in by_turn}
    rows = bulk.lookup(Turn, ("id", "origin", "trace_id", "channel"), by=("project_id", "origin_hash"), keys=keys)
    if not (owners := {row[0]: by_turn[row[1:]] for row in rows if row[1:] in by_turn}):
        return []
    for (turn_id,) in bulk.lookup(Message, ("turn_id",), by=("turn_id",), keys=[(id,) for id in owners]):
        _count(source, owners[turn_id], -1)
    return retract(source.project_id, [entry.record["id"] for entry in owners.values()], channel=source.pk)


def _count(source: Source, entry: Entry, messages: int) -> None:
    # A turn that was taken over from another source was never counted here, so its removal could go below zero.
    source.messages = max(0, source.messages + messages)
    if source.is_history(entry.created_at):
        source.history_messages = max(0, source.history_messages + messages)


def _admit(source: Source, ready: list[Ready], *, overwrite: bool) -> tuple[dict[int, Receipt], dict[int, Barred]]:
    receipts = {entry.id: _admitted(entry, Admitted(0)) for entry, _ in ready}
    # One id may be logged in two traces. The record that already has the turn speaks for it, else the first.
    by_claim = sorted(ready, key=lambda pair: (pair[0].messages, -pair[0].id))
    by_origin = {turn.origin: (entry, turn) for entry, turn in by_claim}
    distinct = sorted(by_origin.values(), key=lambda pair: pair[0].id) if len(by_origin) < len(ready) else ready
    live = [pair for pair in distinct if not source.is_history(pair[0].created_at)]
    # The budget goes to the newest history.
    history = [pair for pair in distinct if source.is_history(pair[0].created_at)]
    history.sort(key=lambda pair: pair[1].created_at, reverse=True)
    source.holds_sessions |= bool(ready) and source.stream.connection.provider == Kind.FILE

    def store(pairs: Sequence[Ready]) -> list[Admitted]:
        turns, awaited = [turn for _, turn in pairs], source.holds_sessions
        limit = backfill.remaining_budget(source) if source.is_history(pairs[0][0].created_at) else None
        results = admit(source.project_id, turns, channel=source.pk, overwrite=overwrite, limit=limit, awaited=awaited)
        for (entry, _), result in zip(pairs, results, strict=True):
            _count(source, entry, 0 if result.refused else result.added)
        return results

    refused, barred = [], {}
    for pairs in filter(None, (live, history)):
        for (entry, turn), result in zip(pairs, isolating(store, pairs), strict=True):
            if result is None:
                receipts[entry.id] = Receipt(_HELD, reason=IMPORT_FAILED, messages=entry.messages)
            elif result.barred:
                barred[turn.origin] = result.barred
                receipts[entry.id] = Receipt(_EXCLUDED, reason=result.barred.value, messages=entry.messages)
            elif result.refused:
                refused.append((entry, turn, result))
                receipts[entry.id] = _over_budget(source)
            else:
                receipts[entry.id] = _admitted(entry, result)
    if refused:
        entry, _, result = refused[0]
        cut_short = {(turn.user_id, turn.session_id) for _, turn, _ in refused}
        backfill.reach_limit(source, needed=result.added, at=entry.created_at or 0, cut_short=cut_short)
    return receipts, {entry.id: barred[turn.origin] for entry, turn in ready if turn.origin in barred}


def _admitted(entry: Entry, result: Admitted) -> Receipt:
    messages = entry.messages + result.added
    return Receipt(_IMPORTED if messages > 0 else _REPLAYED, None, "", "", entry.mapping_revision, messages)


def _over_budget(source: Source) -> Receipt:
    if source.backfill == Backfill.CANCELLED:
        return Receipt(_EXCLUDED, reason=backfill.CANCELLED)
    return Receipt(State.OVER_BUDGET.value)


def _unadmitted(source: Source, entry: Entry, outcome: Outcome, *, now: float, unread_before: float) -> Receipt:
    reasons = (outcome.errors[0], " ".join(outcome.errors[1:])) if outcome.errors else ("", "")
    if outcome.disposition is Disposition.EXCLUDED:
        return Receipt(_EXCLUDED, None, *reasons, entry.mapping_revision)
    connection = source.stream.connection
    if outcome.disposition is Disposition.PENDING and outcome.retry_at is not None:
        due_at: float | None = float(outcome.retry_at)
        if (entry.created_at or 0) < unread_before:
            # New records are mapped before due ones, so a file's event comes up again after the rest of the file.
            due_at = None if connection.is_pulled else now
        return Receipt(State.SETTLING.value, due_at, *reasons, messages=entry.messages)
    if outcome.disposition is not Disposition.PENDING or connection.provider == Kind.FILE:
        return Receipt(_HELD, None, *reasons)

    # Pushed records need no asking: the missing part wakes its trace.
    ask_at = next_try(entry.first_seen_at, now=now) if connection.is_pulled else None
    if now >= (deadline := entry.first_seen_at + PENDING_SECONDS):
        return Receipt(_HELD, ask_at, *reasons)
    state = State.INCOMPLETE if connection.is_pulled else State.SETTLING
    return Receipt(state.value, ask_at or deadline, *reasons, messages=entry.messages)


def _write(source: Source, entries: Sequence[Entry], receipts: dict[int, Receipt]) -> None:
    """An entry that was rewritten while it was being mapped stays due."""
    lock_stream(source.pk)
    stored = bulk.lookup(InboxRecord, ("id", "digest", "state"), by=("id",), keys=[(entry.id,) for entry in entries])
    current = {id: (digest, state) for id, digest, state in stored}
    rows = []
    for entry in entries:
        receipt = receipts[entry.id]
        if current[entry.id] != (entry.digest, entry.state):
            receipt = replace(receipt, state=current[entry.id][1], due_at=None)
        rows.append((*astuple(receipt), entry.id))
    bulk.update(InboxRecord, Receipt.__struct_fields__, rows)

"""Stores what the engine made of some entries: their turns, and each entry's new state."""

from collections.abc import Sequence
from typing import NamedTuple

from apps.connections.models import Kind
from apps.conversations.admission import Admitted, admit, retract
from apps.conversations.turns import NewTurn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports import backfill
from apps.imports.models import Backfill, Source
from apps.mappings.engine.outcomes import Disposition, Outcome
from apps.streams.inbox import Entry
from apps.streams.models import InboxRecord, State, lock_stream

PENDING_SECONDS = HOUR
"""A record that still lacks a part after this long is held."""

LOOKED_FOR_SECONDS = 7 * DAY

_IMPORTED, _REPLAYED = State.IMPORTED.value, State.REPLAYED.value
_PROGRESS = ["messages", "history_messages", "backfill", "required_total", "cut_at", "holds_sessions"]


class Receipt(NamedTuple):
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
        receipts[entry.id] = receipt = _unadmitted(source, entry, outcome, now)
        if receipt.messages != entry.messages:
            withdrawn.append(entry.record["id"])

    repeating = retract(source.project_id, withdrawn, channel=source.pk) if withdrawn else []
    receipts |= _admit(source, ready, overwrite=overwrite or source.overwrites)
    source.messages += sum(receipts[entry.id].messages - entry.messages for entry in targets)
    source.save(update_fields=_PROGRESS)
    _write(source, [*context, *targets], receipts)
    if repeating:
        again = source.stream.records.filter(trace_hash__in=map(hash64, repeating), state__in=[_IMPORTED, _REPLAYED])
        again.update(state=State.NEW)
    return receipts


def _admit(source: Source, ready: list[tuple[Entry, NewTurn]], *, overwrite: bool) -> dict[int, Receipt]:
    receipts = {entry.id: _admitted(entry, Admitted(0)) for entry, _ in ready}
    # One id may be logged in two traces. The record that already has the turn speaks for it, else the first.
    by_origin = {turn.origin: (entry, turn) for entry, turn in sorted(ready[::-1], key=lambda pair: pair[0].messages)}
    distinct = sorted(by_origin.values(), key=lambda pair: pair[0].id) if len(by_origin) < len(ready) else ready
    live = [pair for pair in distinct if not source.is_history(pair[0].created_at)]
    # The budget goes to the newest history.
    history = [pair for pair in distinct if source.is_history(pair[0].created_at)]
    history.sort(key=lambda pair: pair[1].created_at, reverse=True)
    source.holds_sessions |= bool(ready) and source.stream.connection.provider == Kind.FILE

    refused = []
    for pairs, limit in ((live, None), (history, backfill.remaining_budget(source))):
        turns = [turn for _, turn in pairs]
        results = admit(
            source.project_id, turns, channel=source.pk, overwrite=overwrite, limit=limit, awaited=source.holds_sessions
        )
        for (entry, turn), result in zip(pairs, results, strict=True):
            if result.refused:
                refused.append((entry, turn, result))
                receipts[entry.id] = _over_budget(source)
            else:
                receipts[entry.id] = _admitted(entry, result)
                source.history_messages += result.added if pairs is history else 0
    if refused:
        entry, _, result = refused[0]
        cut_short = {(turn.user_id, turn.session_id) for _, turn, _ in refused}
        backfill.reach_limit(source, needed=result.added, at=entry.created_at or 0, cut_short=cut_short)
    return receipts


def _admitted(entry: Entry, result: Admitted) -> Receipt:
    messages = entry.messages + result.added
    return Receipt(_IMPORTED if messages > 0 else _REPLAYED, None, "", "", entry.mapping_revision, messages)


def _over_budget(source: Source) -> Receipt:
    if source.backfill == Backfill.CANCELLED:
        return Receipt(State.EXCLUDED.value, reason=backfill.CANCELLED)
    return Receipt(State.OVER_BUDGET.value)


def _unadmitted(source: Source, entry: Entry, outcome: Outcome, now: float) -> Receipt:
    reasons = (outcome.errors[0], " ".join(outcome.errors[1:])) if outcome.errors else ("", "")
    if outcome.disposition is Disposition.EXCLUDED:
        return Receipt(State.EXCLUDED.value, None, *reasons, entry.mapping_revision)
    if outcome.disposition is not Disposition.PENDING:
        return Receipt(State.HELD.value, None, *reasons)
    if outcome.retry_at is not None:
        return Receipt(State.SETTLING.value, float(outcome.retry_at), *reasons, messages=entry.messages)

    # A provider is asked again at doubling intervals. Pushed records need no asking: the missing part wakes its trace.
    waited, deadline = now - entry.first_seen_at, entry.first_seen_at + PENDING_SECONDS
    ask_at = now + max(MINUTE / 2, waited) if source.stream.connection.is_pulled else None
    if now >= deadline:
        return Receipt(State.HELD.value, ask_at if waited < LOOKED_FOR_SECONDS else None, *reasons)
    if ask_at:
        return Receipt(State.INCOMPLETE.value, min(ask_at, deadline), *reasons, messages=entry.messages)
    return Receipt(State.SETTLING.value, deadline, *reasons, messages=entry.messages)


def _write(source: Source, entries: Sequence[Entry], receipts: dict[int, Receipt]) -> None:
    """An entry that was rewritten while it was being mapped stays due."""
    lock_stream(source.pk)
    stored = bulk.lookup(InboxRecord, ("id", "digest", "state"), by=("id",), keys=[(entry.id,) for entry in entries])
    current = {id: (digest, state) for id, digest, state in stored}
    rows = []
    for entry in entries:
        receipt = receipts[entry.id]
        if current[entry.id] != (entry.digest, entry.state):
            receipt = receipt._replace(state=current[entry.id][1], due_at=None)
        rows.append((*receipt, entry.id))
    bulk.update(InboxRecord, Receipt._fields, rows)

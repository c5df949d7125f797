"""The import of a provider's history: its message budget, and when its sessions are whole enough to judge."""

from collections.abc import Collection

from apps.conversations.holds import await_incomplete, mark_incomplete, release_sessions
from apps.conversations.turns import SessionKey
from apps.core.errors import Conflict, InvalidInput
from apps.core.times import HOUR
from apps.imports.models import AT_LIMIT, Backfill, Cursor, Replay, Source
from apps.streams.models import State, lock_stream

SESSION_GAP_SECONDS = 6 * HOUR
"""History is read newest first. A session counts as whole once this long before its first turn has been read."""

CANCELLED = "backfill_cancelled"


def is_unfinished(source: Source) -> bool:
    return source.backfill in (Backfill.RUNNING, *AT_LIMIT)


def remaining_budget(source: Source) -> int | None:
    if source.backfill in AT_LIMIT:
        return 0
    return None if source.message_limit is None else max(0, source.message_limit - source.history_messages)


def reach_limit(source: Source, *, needed: int, at: float, cut_short: Collection[SessionKey]) -> None:
    """A record that would add `needed` messages did not fit."""
    mark_incomplete(source.project_id, cut_short, channel=source.pk)
    if source.backfill in (Backfill.RUNNING, Backfill.COMPLETE):
        full = source.history_messages == source.message_limit
        source.backfill = Backfill.LIMIT_REACHED if full else Backfill.NEEDS_HIGHER_LIMIT
        source.required_total, source.cut_at = source.history_messages + needed, at


def raise_limit(source: Source, limit: int | None) -> None:
    if source.backfill in (Backfill.NONE, Backfill.CANCELLED):
        raise Conflict("This source has no backfill to extend.")
    least = source.history_messages if source.message_limit is None else source.message_limit
    if limit is not None and limit < least:
        raise InvalidInput(
            f"The limit counts all history so far, so it must be at least {least}.", code="limit_too_low"
        )
    source.message_limit = limit
    if source.backfill in AT_LIMIT:
        source.backfill, source.required_total, source.cut_at = Backfill.RUNNING, None, None
        source.holds_sessions = True
        lock_stream(source.pk)
        source.stream.records.filter(state=State.OVER_BUDGET).update(state=State.NEW)
        source.cursors.filter(kind=Cursor.Kind.BACKFILL).update(due_at=0)
        await_incomplete(source.project_id, channel=source.pk)


def cancel(source: Source) -> None:
    """What has been imported stays. What was read and did not fit is excluded, and nothing older is collected."""
    cursor = source.cursors.filter(kind=Cursor.Kind.BACKFILL).first()
    source.backfill, source.required_total = Backfill.CANCELLED, None
    source.history_start = cursor.position if cursor else source.history_start
    source.cursors.filter(kind=Cursor.Kind.BACKFILL).delete()
    lock_stream(source.pk)
    source.stream.records.filter(state=State.OVER_BUDGET).update(state=State.EXCLUDED, reason=CANCELLED)


def settle(source: Source) -> None:
    """If every record read so far has been mapped: ends the backfill if it is done, and releases sessions."""
    unmapped = source.stream.records.filter(state__in=[State.NEW, State.UNFETCHED])
    if unmapped.exists() or Replay.objects.filter(source=source, finished_at=None).exists():
        return
    cursor = source.cursors.filter(kind=Cursor.Kind.BACKFILL).first()
    # Reading goes a little past the limit, to find out which of the imported sessions it cut short.
    if cursor and source.cut_at is not None and cursor.position <= source.cut_at - SESSION_GAP_SECONDS:
        source.cursors.filter(pk=cursor.pk).update(due_at=None)
    elif cursor:
        release_sessions(source.project_id, channel=source.pk, started_after=cursor.position + SESSION_GAP_SECONDS)
        return
    if source.backfill == Backfill.RUNNING:
        source.backfill = Backfill.COMPLETE
    source.holds_sessions = False
    release_sessions(source.project_id, channel=source.pk)

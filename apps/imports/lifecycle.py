"""A source's states, and the operations that move it between them."""

import time
from enum import StrEnum

from apps.connections.services import record_change
from apps.conversations.holds import release_sessions
from apps.core.errors import Conflict, InvalidInput, check_revision
from apps.core.times import DAY
from apps.imports import backfill
from apps.imports.locking import changing
from apps.imports.models import DEFAULT_MESSAGE_LIMIT, Backfill, Source, SourceState
from apps.imports.reading.plans import start_backfill, start_live
from apps.mappings.services import validated_mapping
from apps.streams.models import State, lock_stream

DEFAULT_HISTORY_SECONDS = 30 * DAY


class Action(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    DISABLE = "disable"
    ENABLE = "enable"
    CANCEL_BACKFILL = "cancel_backfill"


TRANSITIONS: dict[str, dict[Action, SourceState]] = {
    SourceState.DRAFT: {},
    SourceState.ACTIVE: {
        Action.PAUSE: SourceState.PAUSED,
        Action.DISABLE: SourceState.DISABLED,
        Action.CANCEL_BACKFILL: SourceState.ACTIVE,
    },
    SourceState.PAUSED: {
        Action.RESUME: SourceState.ACTIVE,
        Action.DISABLE: SourceState.DISABLED,
        Action.CANCEL_BACKFILL: SourceState.PAUSED,
    },
    SourceState.DISABLED: {Action.ENABLE: SourceState.ACTIVE},
}

_AUDITED_AS = {
    Action.PAUSE: "source.paused",
    Action.RESUME: "source.resumed",
    Action.DISABLE: "source.disabled",
    Action.ENABLE: "source.enabled",
    Action.CANCEL_BACKFILL: "source.history_cancelled",
}


def available_actions(source: Source) -> list[Action]:
    actions = TRANSITIONS[source.state]
    return [action for action in actions if action != Action.CANCEL_BACKFILL or backfill.is_unfinished(source)]


def operate(source: Source, *, revision: int, action: str) -> Source:
    with changing(source, revision=revision) as source:
        if action not in TRANSITIONS[source.state]:
            raise Conflict(f"Cannot {action.replace('_', ' ')}: the source is {source.state}.")
        if action not in available_actions(source):
            raise Conflict("There is no unfinished backfill to cancel.")
        source.state = TRANSITIONS[source.state][Action(action)]
        source.revision += 1
        if action in (Action.CANCEL_BACKFILL, Action.DISABLE) and backfill.is_unfinished(source):
            backfill.cancel(source)
        if action == Action.CANCEL_BACKFILL:
            backfill.settle(source)
        if action == Action.DISABLE:
            release_sessions(source.project_id, channel=source.pk)
        if action == Action.ENABLE and source.stream.connection.is_pulled:
            source.live_start = time.time()
            start_live(source, scores_from=source.live_start)
        if action in (Action.RESUME, Action.ENABLE):
            source.next_read_at = 0
        record_change(source.stream.connection, _AUDITED_AS[Action(action)])
    return source


def save_history_draft(
    source: Source, *, revision: int, history: bool, history_start: float | None, history_end: float | None
) -> Source:
    """Remember the history choice until activation. `revision` is the stream's."""
    _history_window(history_start, history_end, now=time.time())
    with changing(source) as source:
        require_draft(source)
        check_revision("stream", given=revision, current=source.stream.revision)
        source.history, source.history_start, source.history_end = history, history_start, history_end
        record_change(source.stream.connection, "source.history_chosen", history=history)
    return source


def activate_source(
    source: Source,
    *,
    revision: int,
    mapping_revision: int,
    operation_key: str,
    history: bool = True,
    history_start: float | None = None,
    history_end: float | None = None,
    message_limit: int | None = DEFAULT_MESSAGE_LIMIT,
) -> Source:
    """Start importing. `revision` is the stream's. The same `operation_key` again changes nothing."""
    if source.operation_key == operation_key:
        return source
    with changing(source) as source:
        if source.operation_key == operation_key:
            return source
        require_draft(source)
        check_revision("stream", given=revision, current=lock_stream(source.pk).revision)
        validated_mapping(source.stream, mapping_revision)
        source.operation_key = operation_key
        begin(source, mapping_revision=mapping_revision)
        if source.stream.connection.is_pulled:
            now = source.live_start = source.activated_at or time.time()
            source.history = history
            if history:
                source.history_start, source.history_end = _history_window(history_start, history_end, now=now)
                source.backfill, source.message_limit, source.holds_sessions = Backfill.RUNNING, message_limit, True
                start_backfill(source)
            start_live(source, scores_from=now if source.history_start is None else source.history_start)
    return source


def begin(source: Source, *, mapping_revision: int) -> None:
    """What activation does for every kind of source. Call inside `changing`."""
    source.state, source.mapping_revision, source.activated_at = SourceState.ACTIVE, mapping_revision, time.time()
    source.history_start = source.history_end = None
    source.revision += 1
    record_change(source.stream.connection, "source.activated", mapping_revision=mapping_revision)


def set_active_mapping(source: Source, *, revision: int, mapping_revision: int) -> Source:
    """Use a validated revision from now on. Records that are already settled or held stay as they are."""
    with changing(source, revision=revision) as source:
        require_activated(source)
        source.mapping_revision = validated_mapping(source.stream, mapping_revision).revision
        source.revision += 1
        lock_stream(source.pk)
        source.stream.records.filter(state__in=[State.INCOMPLETE, State.SETTLING]).update(state=State.NEW, due_at=None)
        record_change(source.stream.connection, "mapping.put_in_use", revision=source.mapping_revision)
    return source


def set_backfill_limit(source: Source, *, revision: int, message_limit: int | None) -> Source:
    with changing(source, revision=revision) as source:
        require_activated(source)
        backfill.raise_limit(source, message_limit)
        record_change(source.stream.connection, "source.history_limit_changed", message_limit=message_limit)
        source.revision += 1
    return source


def require_draft(source: Source) -> None:
    if source.state != SourceState.DRAFT:
        raise Conflict("This source has already been activated.", code="already_activated")


def require_activated(source: Source) -> None:
    if source.state == SourceState.DRAFT:
        raise Conflict("This source has not been activated yet.", code="not_activated")


def _history_window(start: float | None, end: float | None, *, now: float) -> tuple[float, float]:
    """An end in the future is the moment of activation, where live collection takes over."""
    end = now if end is None else min(end, now)
    start = max(0, end - DEFAULT_HISTORY_SECONDS) if start is None else start
    if not 0 <= start < end:
        raise InvalidInput(
            "History must start in the past and before it ends. Both times are Unix seconds.", code="invalid_history"
        )
    return start, end

import time

from django.db import transaction

from apps.connections.access import Urgency, calling
from apps.connections.providers.base import (
    Page,
    PageTooLarge,
    Provider,
    ProviderOverloaded,
    ProviderUnavailable,
    Query,
    RateLimited,
)
from apps.connections.providers.filters import compile_filters, filter_execution
from apps.core.errors import TurnlightError
from apps.core.leases import Lease
from apps.core.times import MINUTE
from apps.imports.models import Cursor, Source
from apps.imports.reading import lookups, plans
from apps.mappings.services import metadata_keys
from apps.streams import inbox
from apps.streams.models import Stream

Kind = Cursor.Kind

LONGEST_BACKOFF_SECONDS = 5 * MINUTE
_PERSISTENT_FAILURES = 3
_READ_STATE = ["next_read_at", "read_failures", "read_code", "read_message", "last_read_at"]


def read_next_page(source: Source, lease: Lease) -> bool:
    """Make the provider request that has waited longest. False if none is due."""
    now = time.time()
    if source.next_read_at > now or not (cursor := _next_cursor(source, now)):
        return False
    stream = source.stream
    if cursor.kind == Kind.LOOKUP:
        start, end = cursor.window_start or 0, cursor.window_end or now
    else:
        start, end = plans.open_window(cursor, source, now=now)
    keys = sorted(metadata_keys(source.mapping().definition))
    try:
        with calling(stream.connection, Urgency.BACKGROUND) as provider:
            limit = max(1, provider.page_size >> cursor.halvings)
            query = Query(stream.external_project_id, start, end, stream.filters, cursor.token or None, limit, keys)
            page = _read(provider, cursor, query)
    except TurnlightError as error:
        with transaction.atomic():
            lease.fence()
            _wait_after(error, source, cursor)
            source.save(update_fields=_READ_STATE)
            _save(cursor)
        return True

    passes = compile_filters(stream.filters)
    arrivals = inbox.Arrivals(lambda record: passes(record) and source.collects(inbox.created_at(record)), page.records)
    now = time.time()
    source.read_failures, cursor.failures, source.last_read_at = 0, 0, now
    if not source.cursors.filter(failures__gte=_PERSISTENT_FAILURES).exclude(kind=cursor.kind).exists():
        source.read_code = source.read_message = ""
    with transaction.atomic():
        lease.fence()
        source.save(update_fields=_READ_STATE)
        if cursor.kind == Kind.LOOKUP:
            inbox.store(stream.pk, arrivals)
            cursor.token, cursor.due_at, cursor.halvings = page.cursor or "", 0 if page.cursor else None, 0
            if not page.cursor:
                lookups.finish_lookup(cursor)
        else:
            # Filters hide the rest of a trace, which a turn needs for its root's fields and its tool calls.
            inbox.store(stream.pk, arrivals, keep_context=False, fetch_traces=bool(stream.filters))
            overlap = provider.change_overlap
            plans.after_page(cursor, token=page.cursor, rows=len(page.records), limit=limit, overlap=overlap, now=now)
        _save(cursor)
        _note_pushdown(stream, provider)
    return True


def _next_cursor(source: Source, now: float) -> Cursor | None:
    cursors = list(source.cursors.all())
    if all(cursor.kind != Kind.LOOKUP for cursor in cursors) and (lookup := lookups.next_lookup(source, now=now)):
        cursors.append(lookup)
    due = [cursor for cursor in cursors if cursor.due_at is not None and cursor.due_at <= now]
    return min(due, key=lambda cursor: (cursor.due_at, cursor.pk or 0), default=None)


def _read(provider: Provider, cursor: Cursor, query: Query) -> Page:
    match cursor.kind:
        case Kind.LOOKUP:
            return provider.read_traces(query, cursor.trace_ids)
        case Kind.LIVE:
            return provider.read_changes(query)
        case Kind.SCORES:
            return provider.read_scores(query)
    return provider.read_window(query)


def _wait_after(error: TurnlightError, source: Source, cursor: Cursor) -> None:
    """A read that fails goes behind the others, so that it cannot block them."""
    now = time.time()
    source.read_code, source.read_message = error.code, error.message
    if isinstance(error, RateLimited):
        source.next_read_at = now + max(error.retry_after, 0.05)
        return
    if isinstance(error, PageTooLarge) and cursor.halvings < plans.MOST_HALVINGS:
        # Neither waiting nor a narrower window makes a row smaller.
        cursor.halvings, cursor.due_at = cursor.halvings + 1, now
        return
    source.read_failures += 1
    cursor.failures += 1
    is_overload, is_refusal = isinstance(error, ProviderOverloaded), not isinstance(error, ProviderUnavailable)
    source.next_read_at = now + max(_backoff(source.read_failures), MINUTE * is_refusal)
    cursor.due_at = now + max(_backoff(cursor.failures), 2 * MINUTE * is_refusal)
    if is_overload:
        plans.after_overload(cursor)
    elif is_refusal or error.code == "provider_cursor_repeated":
        # The provider's cursor may be what it refused.
        cursor.token = ""
    blames_query = is_overload or error.code == "provider_query_refused"
    if cursor.kind == Kind.LOOKUP and blames_query and cursor.failures >= _PERSISTENT_FAILURES:
        lookups.after_failure(cursor, now=now)


def _backoff(failures: int) -> float:
    return min(2 ** min(failures, 20) / 8, LONGEST_BACKOFF_SECONDS)


def _save(cursor: Cursor) -> None:
    if cursor.due_at is not None:
        cursor.save()
    elif cursor.pk:
        cursor.delete()


def _note_pushdown(stream: Stream, provider: Provider) -> None:
    """What a server can filter depends on its version, which may only now be known."""
    execution = filter_execution(stream.filters, provider.pushed_filters(stream.filters))
    if execution != stream.filter_execution:
        stream.filter_execution = execution
        stream.save(update_fields=["filter_execution"])

"""Brings the entries up to date with the sessions that changed."""

import time
from collections.abc import Collection

import msgspec
from django.db import transaction
from django.db.models import Max

from apps.conversations.models import Message, Session, Turn
from apps.core import bulk
from apps.core.background import SLICE_SECONDS, stopping, time_slice
from apps.core.leases import Lease, claim, holding, unleased
from apps.core.times import day_of
from apps.search import index
from apps.search.models import Change, Entry, Indexer
from apps.search.terms import index_terms

SESSIONS_PER_BATCH = 500
MESSAGES_PER_BATCH = 5_000
BUSY_SHARE = 0.1
REST_WHILE_BUSY = 19
"""Admission goes first: when changes arrive at that share of indexing's pace, a second of work earns this much rest."""

_ONLY_ROW = 1
_ENTRY = ("session_id", "revision", "dated_at", "shelf", "terms")


def due_indexers() -> list[int]:
    is_due = Change.objects.exists() and not Indexer.objects.exclude(unleased()).exists()
    return [_ONLY_ROW] if is_due else []


def index_changes(pk: int) -> None:
    Indexer.objects.get_or_create(pk=pk)
    if not (lease := claim(Indexer.objects.all(), pk)):
        return
    with holding(lease):
        for _ in time_slice():
            started, newest = time.monotonic(), _newest_change()
            if not newest:
                return
            done = _index_batch(lease)
            if _newest_change() - newest > done * BUSY_SHARE:
                stopping.wait(min(SLICE_SECONDS, (time.monotonic() - started) * REST_WHILE_BUSY))


def terms_of(ids: Collection[int]) -> dict[int, str]:
    """What can be searched for in each of these sessions, as it is now."""
    keys = [(id,) for id in ids]
    texts = {id: names for id, *names in bulk.lookup(Session, ("id", "session_id", "user_id"), by=("id",), keys=keys)}
    keys = [(id,) for id in texts]
    for id, trace_id in bulk.lookup(Turn, ("session_id", "trace_id"), by=("session_id",), keys=keys):
        texts[id].append(trace_id)
    columns = ("session_id", "content", "tool_calls")
    for id, content, calls in bulk.lookup(Message, columns, by=("session_id",), keys=keys):
        texts[id] += texts_of(content, calls and msgspec.json.decode(calls))
    return {id: index_terms(parts) for id, parts in texts.items()}


def texts_of(content: str, tool_calls: list[dict[str, str]] | None) -> list[str]:
    """What is searched of a message."""
    return [content, *(part for call in tool_calls or () for part in call.values() if part)]


def _index_batch(lease: Lease) -> int:
    # The revision is read before the text, so a session that changes in between is out of date, never wrongly current.
    changes = list(Change.objects.order_by("pk").values_list("pk", "session_id")[:SESSIONS_PER_BATCH])
    columns = ("id", "project_id", "revision", "dated_at", "message_count")
    stored = {row[0]: row for row in bulk.lookup(Session, columns, by=("id",), keys={(id,) for _, id in changes})}
    ids: set[int] = set()
    size = 0
    for _, id in changes:
        if size >= MESSAGES_PER_BATCH:
            break
        size += stored[id][-1] if id in stored and id not in ids else 0
        ids.add(id)
    rows = []
    for id, terms in terms_of(ids & stored.keys()).items():
        _, project_id, revision, dated_at, _ = stored[id]
        shelf = index.shelf_of(project_id, day_of(dated_at))
        rows.append((id, revision, dated_at, shelf if index.fits(shelf, terms) else "", terms))
    done = [pk for pk, id in changes if id in ids]
    with transaction.atomic():
        lease.fence()
        Entry.objects.filter(pk__in=ids).delete()
        bulk.insert(Entry, _ENTRY, sorted(rows))
        Change.objects.filter(pk__in=done).delete()
    index.settle()
    return len(done)


def _newest_change() -> int:
    return Change.objects.aggregate(newest=Max("pk"))["newest"] or 0

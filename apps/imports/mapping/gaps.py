"""Sources give their newest records first, so an event waits for the gap before it until that time has been read.

Such an event is parked: it is settling, and has no time at which it is due.
"""

import math
import time

from django.db import transaction

from apps.connections.models import Kind
from apps.core.leases import Lease
from apps.imports.backfill import SESSION_GAP_SECONDS
from apps.imports.models import Cursor, Source
from apps.streams.models import State, lock_stream


def unread_before(source: Source) -> float:
    """Events older than this may follow others that have yet to be mapped."""
    connection, records = source.stream.connection, source.stream.records
    if not connection.is_pulled:
        return math.inf if connection.provider == Kind.FILE and records.filter(state=State.NEW).exists() else 0
    if records.filter(state=State.UNFETCHED).exists():
        return math.inf
    ends = [0.0]
    for cursor in source.cursors.filter(kind__in=[Cursor.Kind.BACKFILL, Cursor.Kind.LIVE], due_at__isnull=False):
        if cursor.kind == Cursor.Kind.BACKFILL:
            ends.append(cursor.position + SESSION_GAP_SECONDS)
        elif cursor.token:
            ends.append(cursor.window_end or 0)
    return max(ends)


def unpark(source: Source, lease: Lease) -> bool:
    """Make due the events whose gaps have been read. False if there are none."""
    parked = source.stream.records.filter(state=State.SETTLING, due_at=None)
    if not parked.exists():
        return False
    if before := unread_before(source):
        parked = parked.filter(created_at__gte=before)
    with transaction.atomic():
        lease.fence()
        lock_stream(source.pk)
        return parked.update(due_at=time.time()) > 0

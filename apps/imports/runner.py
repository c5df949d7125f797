"""Does a source's due work: map what has arrived, then replay, then read more."""

import time
from collections.abc import Callable

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.connections.models import PULLED
from apps.core import leases
from apps.core.background import time_slice
from apps.imports import backfill
from apps.imports.mapping.arrivals import map_arrivals
from apps.imports.mapping.gaps import unpark
from apps.imports.mapping.replays import continue_replay
from apps.imports.models import Cursor, Replay, Source, SourceState
from apps.imports.reading.lookups import awaiting_lookup
from apps.imports.reading.pages import read_next_page
from apps.streams.models import InboxRecord, State, Upload


def due_sources(*, pulled: bool) -> list[int]:
    kinds = Q(stream__connection__provider__in=PULLED)
    free = Source.objects.filter(kinds if pulled else ~kinds, leases.unleased(), state=SourceState.ACTIVE)
    # Building the full query costs several times as much as this one, and most projects have sources of one kind.
    ids = list(free.values_list("pk", flat=True))
    return ids and list(with_work().filter(pk__in=ids).values_list("pk", flat=True))


def with_work() -> QuerySet[Source]:
    now, ours = time.time(), Q(stream_id=OuterRef("pk"))
    cursors = Cursor.objects.filter(source=OuterRef("pk"))
    to_map = (
        Exists(InboxRecord.objects.filter(ours, state__in=[State.NEW, State.NEW_CONTEXT]))
        | Exists(InboxRecord.objects.filter(ours, state=State.SETTLING, due_at__lte=now))
        | Exists(Replay.objects.filter(source=OuterRef("pk"), finished_at=None))
    )
    to_look_up = Exists(awaiting_lookup(now=now).filter(ours)) & ~Exists(cursors.filter(kind=Cursor.Kind.LOOKUP))
    to_read = Q(next_read_at__lte=now) & (Exists(cursors.filter(due_at__lte=now)) | to_look_up)
    to_release = Q(holds_sessions=True) & ~Exists(cursors)
    # A file's turns and their spans may lie far apart, so nothing is mapped until the file has been read.
    uploading = Exists(Upload.objects.filter(ours, lease_until__gt=now))
    return Source.objects.filter(to_map | to_read | to_release, ~uploading, state=SourceState.ACTIVE)


def run_source(source_id: int, *, on_step: Callable[[], object] = lambda: None) -> bool:
    """Work for one time slice. False if the source is not active, or another worker has it."""
    if not (lease := leases.claim(Source.objects.filter(state=SourceState.ACTIVE), source_id)):
        return False
    with leases.holding(lease):
        for _ in time_slice():
            source = Source.objects.select_related("stream__connection").filter(pk=source_id).first()
            if not source or not _step(source, lease):
                break
            on_step()
    return True


def _step(source: Source, lease: leases.Lease) -> bool:
    if source.stream.uploads.filter(lease_until__gt=time.time()).exists():
        return False
    if map_arrivals(source, lease) or unpark(source, lease) or continue_replay(source, lease):
        return True
    if source.holds_sessions:
        with transaction.atomic():
            lease.fence()
            backfill.settle(source)
            source.save(update_fields=["backfill", "holds_sessions"])
    return source.stream.connection.is_pulled and read_next_page(source, lease)

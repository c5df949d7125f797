"""Maps the traces in which something is new, changed or due."""

import time
from collections.abc import Iterable

from django.db import transaction

from apps.connections.providers.filters import compile_filters
from apps.core.leases import Lease
from apps.imports.mapping.outcomes import outcomes_of, traces_of
from apps.imports.mapping.receipts import store_outcomes
from apps.imports.models import Source
from apps.streams import inbox
from apps.streams.models import CONTEXT_STATES, State

BATCH_RECORDS = 2_000
BATCH_BYTES = 8 * 2**20

# Unfetched records wait for their lookup, and those over the budget for a higher one.
_LEFT_ALONE = (State.CONTEXT, State.UNFETCHED, State.OVER_BUDGET)


def load_batch(source: Source, trace_hashes: Iterable[int]) -> list[inbox.Entry]:
    """The entries of as many of these traces as one batch takes."""
    return inbox.load_traces(source.pk, inbox.traces_within(source.pk, trace_hashes, max_bytes=BATCH_BYTES))


def map_arrivals(source: Source, lease: Lease) -> bool:
    """One batch. False if there was nothing to map."""
    now = time.time()
    if not (hashes := _due_traces(source, now)):
        return False

    entries = load_batch(source, hashes)
    passes = compile_filters(source.stream.filters)
    targets: list[inbox.Entry] = []
    context: list[inbox.Entry] = []
    for entry in entries:
        if entry.state in _LEFT_ALONE:
            continue
        selected = entry.state not in CONTEXT_STATES
        if (
            entry.state <= State.NEW_CONTEXT
            and entry.first_seen_at < (source.activated_at or 0)
            and not entry.mapping_revision
        ):
            # It was stored while the source was a draft, whose filters may have changed since.
            selected = inbox.is_selected(entry.record, passes)
        (targets if selected else context).append(entry)
        # A record that is settled keeps the mapping that settled it, whatever else happens in its trace.
        entry.mapping_revision = entry.mapping_revision or source.mapping_revision
    outcomes = outcomes_of(source, targets, traces_of(entries), now=now)
    with transaction.atomic():
        lease.fence()
        store_outcomes(source, targets, outcomes, now=now, context=context)
    return True


def _due_traces(source: Source, now: float) -> list[int]:
    records = source.stream.records.values_list("trace_hash", flat=True)
    for state in (State.NEW, State.NEW_CONTEXT):
        if hashes := list(records.filter(state=state).order_by("id")[:BATCH_RECORDS]):
            return hashes
    if hashes := list(records.filter(state=State.SETTLING, due_at__lte=now)[:BATCH_RECORDS]):
        # An event that settled alone would make the earlier ones that are still waiting late.
        hashes += records.filter(state=State.SETTLING, reason="sequence_gap")[:BATCH_RECORDS]
    return hashes

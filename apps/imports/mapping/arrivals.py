"""Maps the traces in which something is new, changed or due."""

import time

from django.db import transaction

from apps.connections.providers.filters import compile_filters
from apps.core.garbage import collected_afterwards
from apps.core.leases import Lease
from apps.imports.mapping import gaps
from apps.imports.mapping.outcomes import outcomes_of
from apps.imports.mapping.receipts import store_outcomes
from apps.imports.models import Source
from apps.streams import inbox
from apps.streams.models import CONTEXT_STATES, State
from apps.streams.traces import Entry, load_traces

BATCH_RECORDS = 2_000
BATCH_BYTES = 8 * 2**20

# Unfetched records wait for their lookup, and those over the budget for a higher one.
_LEFT_ALONE = (State.CONTEXT, State.UNFETCHED, State.OVER_BUDGET)


@collected_afterwards()
def map_arrivals(source: Source, lease: Lease) -> bool:
    """One batch. False if there was nothing to map."""
    now = time.time()
    if not (due := _due_records(source, now)):
        return False

    loaded = load_traces(source.pk, due, max_bytes=BATCH_BYTES)
    passes = compile_filters(source.stream.filters)
    targets: list[Entry] = []
    context: list[Entry] = []
    for entry in loaded.entries:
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
    unread_before = gaps.unread_before(source)
    outcomes = outcomes_of(source, targets, loaded, now=now, unread_before=unread_before)
    with transaction.atomic():
        lease.fence()
        store_outcomes(source, targets, outcomes, now=now, unread_before=unread_before, context=context)
    return True


def _due_records(source: Source, now: float) -> list[tuple[int, int]]:
    records = source.stream.records.values_list("trace_hash", "id")
    for state in (State.NEW, State.NEW_CONTEXT):
        if due := list(records.filter(state=state).order_by("id")[:BATCH_RECORDS]):
            return due
    settling = records.filter(state=State.SETTLING)
    if due := list(settling.filter(due_at__lte=now).order_by("created_at", "id")[:BATCH_RECORDS]):
        # An event that settled alone would make the earlier ones that are still waiting late.
        due += settling.filter(reason="sequence_gap").exclude(due_at__lte=now).order_by("-created_at")[:BATCH_RECORDS]
    return due

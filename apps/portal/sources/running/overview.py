"""The page of an activated source."""

import time
from typing import Any

from django.db.models import Count, Max, Min
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from apps.connections.access import address_of
from apps.imports.held import ReasonCount, held_records, reason_counts
from apps.imports.lifecycle import available_actions
from apps.imports.models import AT_LIMIT, Backfill, Replay, Source, SourceState
from apps.imports.status import status_of
from apps.mappings.services import validated_revision
from apps.portal.fragments import render_page, wants_fragment
from apps.portal.sources.attention import explain_wait, missing_worker, read_concern
from apps.portal.sources.exporter import exporter_for
from apps.portal.sources.forms.running import UploadForm
from apps.portal.sources.pages import go, source_page
from apps.portal.sources.uploads import recent_uploads
from apps.portal.sources.wizard.steps import Draft
from apps.streams.models import PENDING_STATES, InboxRecord, State

_BUSY_POLL_SECONDS = 1
_WAITING_POLL_SECONDS = 5
_RECORDS_PER_POLL_SECOND = 100_000


@require_safe
@source_page(draft=None)
def source(request: HttpRequest, source: Source) -> HttpResponse:
    if source.state == SourceState.DRAFT:
        return go(request, Draft(source).step, source.pk)
    stream, context = source.stream, _progress(source)
    if not wants_fragment(request):
        context |= {
            "address": address_of(stream.connection) if stream.connection.is_pulled else None,
            "exporter": exporter_for(request, stream),
            "validated_revision": validated_revision(stream),
            "upload_form": UploadForm(),
            **recent_uploads(stream),
        }
    return render_page(request, "sources/source.html", context, fragment="sources/_progress.html")


def _progress(source: Source) -> dict[str, Any]:
    is_active, pending = source.state == SourceState.ACTIVE, source.stream.records.filter(state__in=PENDING_STATES)
    waiting = dict(pending.values_list("state").annotate(Count("id")).order_by())
    is_working = is_active and _has_work(source, waiting)
    # The counts come second. The other way round, work that ends in between would leave its last counts unshown.
    source.refresh_from_db(fields=["messages", "history_messages"])
    status = status_of(source)
    no_worker = is_active and missing_worker()
    return {
        "source": source,
        "connection": source.stream.connection,
        "status": status,
        "actions": available_actions(source),
        "is_working": is_working,
        "poll_seconds": _poll_seconds(status, is_working=is_working, is_stalled=bool(no_worker)),
        "missing_worker": no_worker,
        "read_concern": read_concern(source),
        "wait": status["provider_read"]["waiting"] and explain_wait(source.read_message, retry_at=source.next_read_at),
        "at_limit": source.backfill in AT_LIMIT,
        "history_read": _share_read(status["backfill"]),
        "waiting": [(State(state).label, count) for state, count in sorted(waiting.items())],
        "held": _held_groups(source) if status["counts"]["held"] else [],
        "excluded": reason_counts(source, State.EXCLUDED),
    }


def _has_work(source: Source, waiting: dict[int, int]) -> bool:
    return bool(
        source.backfill == Backfill.RUNNING
        or waiting.keys() & {State.NEW, State.UNFETCHED}
        or (source.stream.connection.is_pulled and source.last_read_at is None)
        or Replay.objects.filter(source=source, finished_at=None).exists()
        or source.stream.uploads.filter(lease_until__gt=time.time()).exists()
    )


def _poll_seconds(status: dict[str, Any], *, is_working: bool, is_stalled: bool) -> int | None:
    if is_stalled or status["provider_read"]["waiting"]:
        return _WAITING_POLL_SECONDS
    return _BUSY_POLL_SECONDS + status["counts"]["read"] // _RECORDS_PER_POLL_SECOND if is_working else None


def _share_read(backfill: dict[str, Any]) -> float | None:
    """Of the time span. A history without a beginning has no known total."""
    start, end, position = backfill["history_start"], backfill["history_end"], backfill["read_back_to"]
    return (end - position) / (end - start) if start and position is not None and end > start else None


def _held_groups(source: Source) -> list[tuple[ReasonCount, list[InboxRecord]]]:
    """Each reason with its first and its latest record."""
    ends = held_records(source).order_by().values_list("reason").annotate(Min("id"), Max("id"))
    examples = list(held_records(source).filter(pk__in=[id for _, *ids in ends for id in ids]))
    return [(group, [each for each in examples if each.reason == group.code]) for group in reason_counts(source)]

"""The admin's health page, which draws on every app."""

import time
from typing import Any, NamedTuple

from django.contrib import admin
from django.contrib.auth.decorators import permission_required
from django.db.models import F, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.conversations.models import DirtyDay, Session
from apps.core.admin_base import MOST_COUNTED, capped_count
from apps.core.background import Lane, queue
from apps.core.models import Fault, Worker
from apps.evaluation.ledger import ready_to_judge
from apps.evaluation.models import Assessment, JobItem, Pause, RegenerateJob, ShadowComparison
from apps.imports.models import Cursor, Source, SourceState
from apps.llm.services import projects_with_a_model
from apps.search.models import Change
from apps.streams.models import InboxRecord, State

ERRORS_SHOWN = 20


class Backlog(NamedTuple):
    name: str
    size: int
    oldest: float | None
    """The time of its oldest item, if its items have times."""


@admin.site.admin_view
@permission_required("core.view_worker", raise_exception=True)
def health(request: HttpRequest) -> HttpResponse:
    alive = set(Worker.objects.alive())
    live = Cursor.objects.filter(source=OuterRef("pk"), kind=Cursor.Kind.LIVE).values("position")
    sources = Source.objects.exclude(state=SourceState.DRAFT).annotate(
        name=F("stream__connection__name"), project_name=F("stream__project__name"), read_up_to=Subquery(live)
    )
    failed = Assessment.objects.exclude(error_code="").order_by("-pk").prefetch_related("session")
    context = {
        "title": "Health",
        "most": MOST_COUNTED,
        "has_worker": bool(alive),
        "workers": [(worker, worker in alive) for worker in Worker.objects.order_by("-seen_at")],
        "lanes": [(lane.value, queue(lane).huey.pending_count()) for lane in Lane],
        "backlogs": _backlogs([source.pk for source in sources if source.state == SourceState.ACTIVE]),
        "sources": sources,
        "pauses": Pause.objects.filter(until__gt=time.time()).select_related("project"),
        "judge_errors": failed[:ERRORS_SHOWN],
        "faults": Fault.objects.order_by("-last_at")[:ERRORS_SHOWN],
    }
    return render(request, "admin/health.html", admin.site.each_context(request) | context)


def _backlogs(active_sources: list[int]) -> list[Backlog]:
    judged = {"project__in": list(projects_with_a_model().values_list("pk", flat=True))}
    records = InboxRecord.objects.filter(stream__in=active_sources, state=State.NEW)
    ready = Session.objects.filter(ready_to_judge(time.time()), **judged)
    running = RegenerateJob.objects.filter(status=RegenerateJob.Status.RUNNING)
    return [
        _backlog("Records to map", records, "first_seen_at", order="pk"),
        _backlog("Sessions to judge", ready, "last_message_at", order="active_at"),
        _backlog("Sessions with learnings or tags to judge", Assessment.objects.filter(follow_up=True, **judged)),
        _backlog("Shadow replies to compare", ShadowComparison.objects.filter(pending=True, **judged), "message_at"),
        _backlog("Sessions to regenerate", JobItem.objects.filter(job__in=running, state=JobItem.State.PENDING)),
        _backlog("Days to count again", DirtyDay.objects.all(), "marked_at", order="marked_at"),
        _backlog("Changes to index for search", Change.objects.all()),
    ]


def _backlog(name: str, rows: QuerySet[Any], since: str = "", *, order: str = "pk") -> Backlog:
    oldest = rows.order_by(order).values_list(since, flat=True).first() if since else None
    return Backlog(name, capped_count(rows), oldest)

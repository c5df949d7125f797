"""The third step: a provider is sampled, an exporter is waited for, or files are uploaded."""

from typing import Any

from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST

from apps.connections.models import Kind
from apps.core.serializers import validated
from apps.core.times import to_datetime
from apps.imports.models import Source
from apps.portal.fragments import wants_fragment
from apps.portal.sources.attention import explain_wait, missing_worker
from apps.portal.sources.exporter import exporter_for
from apps.portal.sources.forms.running import UploadForm
from apps.portal.sources.forms.setup import SampleForm
from apps.portal.sources.pages import posted, show_form, source_page
from apps.portal.sources.uploads import recent_uploads
from apps.portal.sources.wizard.steps import SAMPLE, Draft, carry_on, step_list
from apps.projects.access import needs
from apps.projects.models import Role
from apps.streams.models import UNFINISHED, Sample
from apps.streams.sampling.services import request_sample
from apps.streams.serializers import SampleInput


@source_page(draft=True)
@needs(Role.EDITOR)
def sample(request: HttpRequest, source: Source) -> HttpResponse:
    stream, draft = source.stream, Draft(source)
    form = SampleForm(posted(request), initial={"revision": stream.revision, **_window_of(draft.sample)})
    if form.is_valid():
        with form.reporting():
            body = validated(SampleInput, form.body())
            window = body["sample_window"]
            bounds = window and (window["start"].timestamp(), window["end"].timestamp())
            request_sample(stream, revision=body["revision"], window=bounds)
            return carry_on(request, source)

    context: dict[str, Any] = {"source": source, "connection": stream.connection, "draft": draft}
    is_poll = wants_fragment(request) and request.method == "GET"
    if stream.connection.is_pulled:
        context |= _reading(draft, is_poll=is_poll)
        template = "sources/sample.html"
    elif stream.connection.provider == Kind.OTEL:
        context |= _arrivals(draft)
        template = "sources/spans.html"
    else:
        context |= {"upload_form": UploadForm(), **recent_uploads(stream)}
        template, is_poll = "sources/uploads.html", False
    if is_poll:
        return render(request, f"{template}#progress", {"form": form, **context})
    steps = step_list(request, SAMPLE, draft=draft)
    return show_form(request, template, form, steps=steps, exporter=exporter_for(request, stream), **context)


@require_POST
@source_page(draft=True)
def propose(request: HttpRequest, source: Source) -> HttpResponse:
    """The sample page posts here by itself once there is something to map."""
    return carry_on(request, source)


def _window_of(sample: Sample | None) -> dict[str, Any]:
    if not sample or sample.window_start is None or sample.window_end is None:
        return {}
    return {"start": to_datetime(sample.window_start).date(), "end": to_datetime(sample.window_end - 1).date()}


def _reading(draft: Draft, *, is_poll: bool) -> dict[str, Any]:
    sample = draft.sample
    is_running = bool(sample and sample.status in UNFINISHED)
    buckets = sample.buckets[::-1] if sample else []
    return {
        "is_running": is_running,
        "wait": sample and is_running and sample.code and explain_wait(sample.message, retry_at=sample.retry_at),
        "buckets": buckets,
        "buckets_read": sum(bucket["status"] != "unread" or bool(bucket["code"]) for bucket in buckets),
        "missing_worker": is_running and missing_worker(),
        "goes_on": draft.needs_proposal or (is_poll and draft.has_examples),
    }


def _arrivals(draft: Draft) -> dict[str, Any]:
    stream = draft.source.stream
    return {
        "received": stream.records.count(),
        "last_received_at": stream.records.aggregate(last=Max("first_seen_at"))["last"],
        # An exporter sends a span when it ends, so a trace is whole only once its root is here.
        "goes_on": not (draft.sample or draft.mapping.revision) and stream.records.filter(is_root=True).exists(),
    }

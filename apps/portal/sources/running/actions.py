"""Changes to a source. Each has a page of its own, which HTMX shows as a dialog."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.views.decorators.http import require_POST

from apps.connections.models import Connection, Kind
from apps.connections.serializers import RevisionInput, RotationInput
from apps.conversations.models import Turn
from apps.core.errors import StaleRevision
from apps.core.serializers import validated
from apps.imports import changes, lifecycle
from apps.imports import serializers as schemas
from apps.imports.lifecycle import Action
from apps.imports.models import DEFAULT_MESSAGE_LIMIT, Source, SourceState
from apps.imports.status import record_counts
from apps.portal.sources import exporter
from apps.portal.sources.forms.base import ServiceForm
from apps.portal.sources.forms.credentials import RotationForm
from apps.portal.sources.forms.running import DeletionForm, LimitForm, MappingChoiceForm, RevisionForm
from apps.portal.sources.forms.traffic import RunningFiltersForm
from apps.portal.sources.pages import connection_page, go, posted, show_form, source_page
from apps.portal.sources.wizard.steps import CONNECT, SAMPLE, TRAFFIC, Draft, step_list
from apps.projects.access import needs
from apps.projects.models import Role

_DONE = {
    Action.PAUSE: "Paused. Resuming catches up from here.",
    Action.RESUME: "Resumed, and catching up.",
    Action.DISABLE: "Disabled. Its conversations stay.",
    Action.ENABLE: "Enabled. It collects from this moment.",
    Action.CANCEL_BACKFILL: "The history import is cancelled. What it had imported stays.",
}
_CONFIRMED = {Action.DISABLE: "sources/disable.html", Action.CANCEL_BACKFILL: "sources/cancel.html"}


def done(request: HttpRequest, source: Source, message: str) -> HttpResponse:
    messages.success(request, message)
    return go(request, "source", source.pk)


def _refused(request: HttpRequest, source: Source, form: ServiceForm) -> HttpResponse:
    """For a lone button, which has no form to show an error in."""
    stale = "Someone else changed this source, so nothing was done. This is how it stands now."
    for error in [stale] if isinstance(form.refusal, StaleRevision) else form.non_field_errors():
        messages.error(request, str(error))
    return go(request, "source", source.pk)


@source_page(draft=False)
@needs(Role.EDITOR)
def operate(request: HttpRequest, source: Source, action: str) -> HttpResponse:
    if action not in _DONE:
        raise Http404
    form = RevisionForm(posted(request), initial={"revision": source.revision})
    if form.is_valid():
        with form.reporting():
            lifecycle.operate(source, **validated(schemas.OperationInput, {**form.cleaned_data, "action": action}))
            return done(request, source, _DONE[Action(action)])
    if form.is_bound or action not in _CONFIRMED:
        return _refused(request, source, form)
    return show_form(request, _CONFIRMED[Action(action)], form, source=source)


@require_POST
@source_page(draft=False)
def use_mapping(request: HttpRequest, source: Source) -> HttpResponse:
    form = MappingChoiceForm(request.POST)
    if form.is_valid():
        with form.reporting():
            source = lifecycle.set_active_mapping(
                source, **validated(schemas.MappingActivationInput, form.cleaned_data)
            )
            return done(request, source, f"Mapping revision {source.mapping_revision} applies from now on.")
    return _refused(request, source, form)


@source_page(draft=False)
@needs(Role.EDITOR)
def limit(request: HttpRequest, source: Source) -> HttpResponse:
    suggested = max(2 * (source.message_limit or DEFAULT_MESSAGE_LIMIT), source.required_total or 0)
    form = LimitForm(posted(request), initial={"revision": source.revision, "message_limit": suggested})
    if form.is_valid():
        with form.reporting():
            source = lifecycle.set_backfill_limit(source, **validated(schemas.ExtendBackfillInput, form.cleaned_data))
            now = f"now {source.message_limit:,} messages" if source.message_limit else "lifted"
            return done(request, source, f"The history limit is {now}.")
    return show_form(request, "sources/limit.html", form, source=source)


@source_page(draft=False)
@needs(Role.EDITOR)
def filters(request: HttpRequest, source: Source) -> HttpResponse:
    stream = source.stream
    revisions = {"revision": source.revision, "stream_revision": stream.revision}
    form = RunningFiltersForm(posted(request), filters=stream.filters, **revisions)
    if form.is_valid():
        with form.reporting():
            body = {name: form.cleaned_data[name] for name in revisions} | {"filters": form.filters()}
            changes.change_filters(source, **validated(schemas.TrafficFiltersInput, body))
            return done(request, source, "The new filters apply from now on.")
    return show_form(request, "sources/filters.html", form, source=source)


@connection_page
@needs(Role.EDITOR)
def credentials(request: HttpRequest, connection: Connection) -> HttpResponse:
    if connection.provider == Kind.FILE:
        raise Http404
    source, form = changes.source_of(connection), RotationForm(connection, posted(request))
    is_draft = not source or source.state == SourceState.DRAFT
    if form.is_valid():
        with form.reporting():
            token = {} if connection.is_pulled else {"api_key": exporter.new_token()}
            connection = changes.rotate_credentials(connection, **validated(RotationInput, form.body() | token))
            if token:
                exporter.show_token_once(request, connection)
            messages.success(request, "The old token no longer works." if token else "The new key works, and is saved.")
            if not source:
                return go(request, TRAFFIC, connection.pk)
            return go(request, SAMPLE if is_draft and token else "source", source.pk)
    draft = Draft(source) if source else None
    steps = is_draft and step_list(request, CONNECT, kind=connection.provider, connection_id=connection.pk, draft=draft)
    return show_form(request, "sources/credentials.html", form, source=source, connection=connection, steps=steps)


@connection_page
@needs(Role.EDITOR)
def delete(request: HttpRequest, connection: Connection) -> HttpResponse:
    source = changes.source_of(connection)
    revisions = {"revision": connection.revision, "lifecycle_revision": source and source.revision}
    form = DeletionForm(posted(request), initial=revisions)
    if form.is_valid():
        with form.reporting():
            changes.delete_connection(connection, **validated(RevisionInput, form.cleaned_data))
            messages.success(request, f"{connection.name} is deleted.")
            return go(request, "sources")
    context: dict[str, Any] = {"warning": changes.deletion_warning(connection)}
    if source:
        turns = Turn.objects.filter(project=connection.project_id, channel=source.pk)
        context |= {
            "counts": record_counts(source),
            "mappings": source.stream.mappings.count(),
            "conversations": turns.values("session").distinct().count(),
        }
    return show_form(request, "sources/delete.html", form, source=source, connection=connection, **context)

"""The first two steps: the provider and its key, then the project and filters."""

from django.core.cache import cache
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.connections.models import Connection, Kind
from apps.connections.providers.base import Discovery
from apps.connections.serializers import ConnectionInput
from apps.connections.services import create_connection, discover
from apps.core.errors import TurnlightError
from apps.core.serializers import validated
from apps.core.times import HOUR
from apps.imports.changes import choose_traffic, delete_connection, source_of
from apps.imports.models import Source, SourceState
from apps.portal.sources import exporter
from apps.portal.sources.forms.credentials import ConnectForm
from apps.portal.sources.forms.traffic import TrafficForm
from apps.portal.sources.pages import connection_page, go, posted, show_form
from apps.portal.sources.wizard.steps import CONNECT, TRAFFIC, Draft, carry_on, start_sample, step_list
from apps.projects.access import needs, project_page
from apps.projects.models import Project, Role
from apps.streams.serializers import StreamInput

_SUMMARIES = {
    Kind.BRAINTRUST: "Read a project's logs, hosted or in your own data plane.",
    Kind.LANGFUSE: "Read a project's traces, from any region or your own server.",
    Kind.LANGSMITH: "Read a tracing project, from any region or your own server.",
    Kind.OTEL: "Have your agent send its spans here over OTLP/HTTP.",
    Kind.FILE: "Upload a provider's export, OTLP/JSON or a chat log.",
}


@require_safe
@project_page
@needs(Role.EDITOR)
def choose_kind(request: HttpRequest, project: Project) -> HttpResponse:
    return render(request, "sources/kinds.html", {"kinds": _SUMMARIES, "steps": step_list(request, CONNECT)})


@never_cache
@project_page
@needs(Role.EDITOR)
def connect(request: HttpRequest, project: Project, kind: str) -> HttpResponse:
    if kind not in Kind.values:
        raise Http404
    provider = Kind(kind)
    form = ConnectForm(provider, posted(request), initial={"name": provider.label})
    if form.is_valid():
        with form.reporting():
            token = {"api_key": exporter.new_token()} if provider == Kind.OTEL else {}
            body = validated(ConnectionInput, {**form.body(), **token, "provider": kind})
            connection = create_connection(project, **body)
            source = _choose_only_project(connection)
            if token:
                exporter.show_token_once(request, connection)
            return start_sample(request, source) if source else go(request, TRAFFIC, connection.pk)
    steps = step_list(request, CONNECT, kind=kind)
    return show_form(request, "sources/connect.html", form, kind=provider, summary=_SUMMARIES[provider], steps=steps)


def _choose_only_project(connection: Connection) -> Source | None:
    """A key that lists its one project but cannot read it is refused like any other, and nothing is kept."""
    try:
        projects = _discovered(connection).projects
        if len(projects) != 1:
            return None
        return choose_traffic(connection, revision=connection.revision, external_project_id=projects[0].id, filters=[])
    except TurnlightError:
        delete_connection(connection, revision=connection.revision)
        raise


@connection_page
@needs(Role.EDITOR)
def traffic(request: HttpRequest, connection: Connection) -> HttpResponse:
    source = source_of(connection)
    if source and source.state != SourceState.DRAFT:
        return go(request, "source", source.pk)
    stream = source.stream if source else None
    refreshing = "refresh" in request.POST
    form = TrafficForm(
        None if refreshing else posted(request),
        filters=stream.filters if stream else [],
        revision=connection.revision,
        external_project_id=stream.external_project_id if stream else "",
    )
    if form.is_valid():
        with form.reporting():
            chosen = {name: form.cleaned_data[name] for name in ("revision", "external_project_id")}
            body = validated(StreamInput, {**chosen, "filters": form.filters()})
            if source and _is_unchanged(source, **body):
                return carry_on(request, source)
            return start_sample(request, choose_traffic(connection, **chosen, filters=body["filters"]))

    discovery, problem = None, None
    try:
        form.offer(discovery := _discovered(connection, afresh=refreshing))
    except TurnlightError as error:
        problem = error.message
    draft = Draft(source) if source else None
    steps = step_list(request, TRAFFIC, kind=connection.provider, connection_id=connection.pk, draft=draft)
    context = {"connection": connection, "stream": stream, "discovery": discovery, "problem": problem, "steps": steps}
    return show_form(request, "sources/traffic.html", form, **context)


def _is_unchanged(source: Source, *, external_project_id: str, filters: object, **_: object) -> bool:
    """Choosing the same again would throw away the sample, and spend the read budget on another."""
    stream = source.stream
    return (stream.external_project_id, stream.filters) == (external_project_id, filters) and stream.samples.exists()


def _discovered(connection: Connection, *, afresh: bool = False) -> Discovery:
    """Remembered, so that a reload or a mistake in the form costs no request to the provider."""
    key = f"projects:{connection.pk}:{connection.created_at.timestamp()}:{connection.credential_version}"
    if afresh or (discovery := cache.get(key)) is None:
        cache.set(key, discovery := discover(connection), HOUR)
    return discovery

from typing import NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.connections.models import Connection
from apps.imports.models import Source, SourceState
from apps.imports.status import counts_by_source
from apps.portal.sources.attention import Concern, concerns, missing_worker
from apps.portal.sources.pages import address
from apps.projects.access import project_page
from apps.projects.models import Project


class Row(NamedTuple):
    connection: Connection
    url: str
    source: Source | None
    """None until it has been activated."""

    imported: int | None = None
    pending: int | None = None
    concerns: list[Concern] = []


@require_safe
@project_page
def sources(request: HttpRequest, project: Project) -> HttpResponse:
    by_connection = {
        source.stream.connection_id: source
        for source in Source.objects.filter(stream__project=project).select_related("stream")
    }
    counts = counts_by_source([source.pk for source in by_connection.values()])
    rows = []
    for connection in project.connections.defer("api_key", "public_key"):
        source = by_connection.get(connection.pk)
        url = address(request, "source", source.pk) if source else address(request, "source-traffic", connection.pk)
        if not source or source.state == SourceState.DRAFT or source.pk not in counts:
            rows.append(Row(connection, url, None))
            continue
        own = counts[source.pk]
        rows.append(Row(connection, url, source, own["imported"], own["pending"], concerns(source, held=own["held"])))
    is_needed = any(row.source and row.source.state == SourceState.ACTIVE for row in rows)
    return render(request, "sources/list.html", {"rows": rows, "missing_worker": is_needed and missing_worker()})

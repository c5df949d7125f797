from django.db import transaction

from apps.connections.access import describe
from apps.connections.models import Connection
from apps.connections.providers.base import ExternalProject
from apps.connections.providers.filters import filter_execution
from apps.connections.providers.records import TrafficFilter
from apps.streams.models import Stream


@transaction.atomic
def select_traffic(connection: Connection, *, external: ExternalProject, filters: list[TrafficFilter]) -> Stream:
    """Create or change the connection's one stream."""
    stream = Stream.objects.select_for_update(no_key=True).filter(connection=connection).first()
    stream = stream or Stream(project_id=connection.project_id, revision=0)
    stream.connection = connection
    stream.external_project_id = external.id
    stream.external_project_name = external.name
    stream.workspace_id = external.workspace_id
    set_filters(stream, filters)
    return stream


def set_filters(stream: Stream, filters: list[TrafficFilter]) -> None:
    """Call with the stream locked. Samples of the old selection are deleted."""
    pushed = describe(stream.connection).pushed_filters(filters) if stream.connection.is_pulled else []
    stream.filters = filters
    stream.filter_execution = filter_execution(filters, pushed)
    stream.revision += 1
    stream.save()
    stream.samples.all().delete()


def trace_url(project_id: int, stream_id: int | None, trace_id: str, record_id: str) -> str | None:
    """The provider's own page for a trace, if it has one and the source still exists."""
    stream = Stream.objects.select_related("connection").filter(project_id=project_id, pk=stream_id or 0).first()
    if not (stream and trace_id and stream.connection.is_pulled):
        return None
    external = ExternalProject(stream.external_project_id, stream.workspace_id, stream.external_project_name)
    return describe(stream.connection).trace_url(external, trace_id, record_id)

from typing import Any

from apps.connections import services
from apps.connections.models import Connection, get_connection
from apps.connections.providers.base import Discovery
from apps.connections.serializers import ConnectionInput, ConnectionSerializer, DiscoverySerializer
from apps.projects.models import Project
from apps.projects.routes import endpoint


@endpoint(body=ConnectionInput, answer=ConnectionSerializer)
def create_connection(project: Project, **body: Any) -> Connection:
    """Try the key with the provider, then store it encrypted."""
    return services.create_connection(project, **body)


@endpoint(answer=DiscoverySerializer)
def discover_projects(project: Project, id: int) -> Discovery:
    """The provider's projects that the key can see. `otel` and `file` connections have exactly one."""
    return services.discover(get_connection(project, id))

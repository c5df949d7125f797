"""The token and settings that an OpenTelemetry exporter needs."""

import secrets
from typing import NamedTuple
from urllib.parse import quote

from django.http import HttpRequest

from apps.connections.models import Connection, Kind
from apps.streams.models import Stream


class Exporter(NamedTuple):
    origin: str
    environment: str
    token: str | None


def new_token() -> str:
    return f"tlo_{secrets.token_urlsafe(32)}"


def show_token_once(request: HttpRequest, connection: Connection) -> None:
    """The next page with exporter settings shows it, in this browser alone. The session holds only the permission."""
    request.session[_permission(connection)] = connection.credential_version


def exporter_for(request: HttpRequest, stream: Stream) -> Exporter | None:
    connection = stream.connection
    if connection.provider != Kind.OTEL:
        return None
    is_new = request.session.pop(_permission(connection), None) == connection.credential_version
    token, origin = connection.api_key if is_new else None, f"{request.scheme}://{request.get_host()}"
    variables = {
        "ENDPOINT": f"{origin}{stream.ingest_path}",
        "PROTOCOL": "http/protobuf",
        "HEADERS": "Authorization=" + quote(f"Bearer {token or 'YOUR_TOKEN'}"),
    }
    lines = [f"OTEL_EXPORTER_OTLP_TRACES_{name}={value}" for name, value in variables.items()]
    return Exporter(origin, "\n".join(lines), token)


def _permission(connection: Connection) -> str:
    return f"show-token-{connection.pk}"

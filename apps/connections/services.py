from copy import copy
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction

from apps.connections.access import Urgency, calling
from apps.connections.models import Connection, Kind
from apps.connections.providers.base import Discovery, ExternalProject
from apps.core.errors import Conflict, InvalidInput, NotFound, check_revision
from apps.core.http import clean_base_url
from apps.projects import audit
from apps.projects.models import Project

_CREDENTIALS = ["api_key", "public_key", "workspace_id", "region", "base_url", "api_version"]


def create_connection(
    project: Project,
    *,
    name: str,
    provider: str,
    region: str = "us",
    base_url: str | None = None,
    api_key: str | None = None,
    public_key: str | None = None,
    workspace_id: str | None = None,
) -> Connection:
    """Nothing is saved until the provider has accepted the key."""
    connection = Connection(project=project, name=name, provider=provider, region=region)
    if connection.is_pulled:
        connection.base_url = clean_base_url(base_url) if base_url else ""
        connection.public_key, connection.workspace_id = public_key or "", workspace_id or ""
    if provider != Kind.FILE:
        _set_key(connection, api_key)
    discover(connection)
    with transaction.atomic():
        connection.save()
        record_change(connection, "source.connected", provider=connection.provider, **_whereabouts(connection))
    return connection


def discover(connection: Connection) -> Discovery:
    if not connection.is_pulled:
        return Discovery([ExternalProject(connection.provider, "turnlight", Kind(connection.provider).label)])
    with calling(connection, Urgency.SETUP) as provider:
        return provider.list_projects()


def find_external_project(connection: Connection, id: str) -> ExternalProject:
    """The provider's project, once the key has been seen to read its traces."""
    discovery = discover(connection)
    found = next((project for project in discovery.projects if project.id == id), None)
    if not found and not discovery.truncated:
        raise InvalidInput(
            "This connection's key cannot see that project. Choose one that it lists.",
            code="provider_project_not_found",
        )
    if connection.is_pulled:
        with calling(connection, Urgency.SETUP) as provider:
            provider.check_project(id)
    return found or ExternalProject(id, connection.workspace_id or id, id)


def rotate_credentials(
    connection: Connection,
    *,
    revision: int,
    external_project_id: str | None,
    api_key: str,
    public_key: str | None = None,
    workspace_id: str | None = None,
    region: str | None = None,
    base_url: str | None = None,
) -> Connection:
    """What is not given stays as it is; an empty `base_url` goes back to the region. The new key is tried first."""
    check_revision("connection", given=revision, current=connection.revision)
    if connection.provider == Kind.FILE:
        raise Conflict("A file source has no credentials.")
    trial = copy(connection)
    _set_key(trial, api_key)
    if connection.is_pulled:
        trial.public_key = public_key or connection.public_key
        trial.workspace_id = workspace_id or connection.workspace_id
        trial.region = region or connection.region
        if base_url is not None:
            trial.base_url = clean_base_url(base_url) if base_url else ""
        if (trial.region, trial.base_url) != (connection.region, connection.base_url):
            trial.pk, trial.api_version = None, ""
    if external_project_id:
        find_external_project(trial, external_project_id)
    else:
        discover(trial)

    with transaction.atomic():
        connection = lock_connection(connection, revision=revision)
        for name in _CREDENTIALS:
            setattr(connection, name, getattr(trial, name))
        connection.revision += 1
        connection.credential_version += 1
        connection.save(update_fields=[*_CREDENTIALS, "revision", "credential_version"])
        record_change(connection, "source.credentials_replaced", **_whereabouts(connection))
    return connection


def lock_connection(connection: Connection, *, revision: int) -> Connection:
    current = Connection.objects.select_for_update(no_key=True).filter(pk=connection.pk).first()
    if not current:
        raise NotFound("This connection has been deleted.")
    check_revision("connection", given=revision, current=current.revision)
    return current


def record_change(connection: Connection, action: str, **details: Any) -> None:
    """Names need not be unique, so the audit log also gets the id."""
    audit.record(connection.project_id, action, connection.name, connection_id=connection.pk, **details)


def _whereabouts(connection: Connection) -> dict[str, str]:
    if connection.base_url:
        return {"host": urlsplit(connection.base_url).netloc}
    return {"region": connection.region} if connection.is_pulled else {}


def _set_key(connection: Connection, api_key: str | None) -> None:
    connection.api_key = (api_key or "").strip()
    if not connection.api_key:
        raise InvalidInput("This source needs an api_key.", code="api_key_required")
    if connection.provider == Kind.OTEL and not (connection.api_key.isascii() and connection.api_key.isprintable()):
        raise InvalidInput("The token travels in a header, so it must be plain ASCII.", code="provider_key_malformed")

from functools import cache
from typing import Any

from django.conf import settings
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ComponentRegistry
from rest_framework.views import APIView

from apps.connections.models import Connection, Kind, get_connection
from apps.connections.providers.registry import REGIONS
from apps.connections.serializers import ConnectionSerializer, RevisionInput, RotationInput
from apps.core import bodies, jsontext
from apps.imports import changes, otlp
from apps.imports import serializers as schemas
from apps.imports.models import DEFAULT_MESSAGE_LIMIT
from apps.mappings.engine.values import MAX_TEXT_LENGTH
from apps.mappings.language import MappingDefinition
from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import Sample, Stream
from apps.streams.sampling.evidence import ROW_LIMIT, SPANS_PER_TRACE
from apps.streams.sampling.services import TTL_SECONDS
from apps.streams.serializers import StreamInput, StreamSerializer

_SAMPLING = {"sample_row_limit": ROW_LIMIT, "sample_ttl_seconds": TTL_SECONDS}


@endpoint(answer=schemas.InspectionSerializer)
def inspect_sources(project: Project) -> dict[str, Any]:
    """The project's connections, streams and samples. Samples are listed without their records."""
    inventory = {
        "connections": project.connections.all(),
        "streams": project.streams.select_related("connection"),
        "samples": Sample.objects.filter(stream__project=project).select_related("stream").defer("evidence"),
        "mapping_available": True,
        "activation_available": True,
        **_SAMPLING,
    }
    return schemas.InspectionSerializer(inventory).data


@endpoint(answer=schemas.SetupContextSerializer)
def setup_context(project: Project) -> dict[str, Any]:
    """What a script or a coding agent needs to set up a source."""
    return {
        "setup_version": 1,
        "api_base_path": "/api/data-sources",
        "project_id": str(project.pk),
        "review_path": f"/p/{project.slug}/sources",
        "providers": Kind.values,
        "provider_regions": {name: list(REGIONS.get(name, ())) for name in Kind.values},
        "mapping_versions": [1, 2, 3],
        "mapping_scopes": ["current", "root", "related.NAME", "trace"],
        "mapping_schema": _mapping_schema(),
        **_SAMPLING,
        "limits": {
            **_SAMPLING,
            "related_spans": SPANS_PER_TRACE,
            "message_characters": MAX_TEXT_LENGTH,
            "default_history_messages": DEFAULT_MESSAGE_LIMIT,
            "json_body_bytes": settings.DATA_UPLOAD_MAX_MEMORY_SIZE,
            "json_depth": jsontext.MAX_DEPTH,
            "otlp_body_bytes": otlp.MAX_BODY_BYTES,
            "upload_bytes": bodies.MAX_UPLOAD_BYTES,
        },
        "connection_ids": [str(id) for id in project.connections.values_list("pk", flat=True)],
        "stream_ids": [str(id) for id in project.streams.values_list("pk", flat=True)],
    }


@endpoint(body=StreamInput, answer=StreamSerializer)
def choose_traffic(project: Project, id: int, lifecycle_revision: int | None, **body: Any) -> Stream:
    """Choose the provider's project and filters. This raises the connection's revision, and deletes old samples."""
    return changes.choose_traffic(get_connection(project, id), **body).stream


@endpoint(body=RotationInput, answer=ConnectionSerializer)
def rotate_credentials(project: Project, id: int, **body: Any) -> Connection:
    """Replace the key. The new one must still reach the chosen project."""
    return changes.rotate_credentials(get_connection(project, id), **body)


@endpoint(body=RevisionInput, answer=schemas.DeletionSerializer)
def delete_connection(project: Project, id: int, **body: Any) -> dict[str, Any]:
    """Takes a RevisionInput body. Wipes credentials, samples and stored records, and keeps conversations.

    The held records of an `otel` or `file` source may be the only copy.
    """
    connection = get_connection(project, id)
    warning = changes.deletion_warning(connection)
    changes.delete_connection(connection, **body)
    return {"deleted": True, "warnings": [warning] if warning else []}


@cache
def _mapping_schema() -> dict[str, Any]:
    """The definition's part of the OpenAPI document, as a JSON Schema that stands alone."""
    schema = AutoSchema()
    schema.view, schema.registry = APIView(request=None), ComponentRegistry()
    root = schema.resolve_serializer(MappingDefinition, "request")
    document = {**root.schema, "$defs": schema.registry.build({})["schemas"]}
    return jsontext.decode(jsontext.encode(document).replace(b"#/components/schemas/", b"#/$defs/"))

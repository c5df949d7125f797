from typing import Any

from apps.mappings import serializers as schemas
from apps.mappings import services
from apps.mappings.models import MappingRevision
from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import get_stream
from apps.streams.sampling.services import get_sample


@endpoint(answer=schemas.MappingDocumentSerializer)
def get_mapping(project: Project, id: int) -> MappingRevision:
    """The newest revision, which is 0 until the first save."""
    return services.draft_mapping(get_stream(project, id))


@endpoint(body=schemas.MappingWrite, answer=schemas.MappingDocumentSerializer)
def save_mapping(project: Project, id: int, **body: Any) -> MappingRevision:
    """Save a new revision. A running source keeps the one it has until `active-mapping` is called."""
    return services.save_mapping(get_stream(project, id), **body)


@endpoint(body=schemas.InitializeMappingInput, answer=schemas.MappingDocumentSerializer)
def initialize_mapping(project: Project, id: int, sample_id: str, **body: Any) -> MappingRevision:
    """Propose a mapping from a sample and save it. No model is called."""
    stream = get_stream(project, id)
    return services.initialize_mapping(stream, sample=get_sample(project, sample_id, stream=stream), **body)


@endpoint(body=schemas.MappingUpgradeInput, answer=schemas.MappingDocumentSerializer)
def upgrade_mapping(project: Project, id: int, **body: Any) -> MappingRevision:
    """Save a version 1 mapping as version 2, with the same results."""
    return services.upgrade_mapping(get_stream(project, id), **body)


@endpoint(body=schemas.PreviewInput, answer=schemas.PreviewResultSerializer)
def preview_mapping(project: Project, id: int, sample_id: str, **body: Any) -> dict[str, Any]:
    """What the saved mapping, or the given one, makes of a sample. Nothing is written."""
    stream = get_stream(project, id)
    return services.preview_mapping(stream, sample=get_sample(project, sample_id, stream=stream), **body)


@endpoint(body=schemas.ValidateInput, answer=schemas.MappingDocumentSerializer)
def validate_mapping(project: Project, id: int, sample_id: str, definition: None, **body: Any) -> MappingRevision:
    """Mark the saved mapping as fit to activate. It needs one ready record and no conflict between rules."""
    stream = get_stream(project, id)
    return services.validate_mapping(stream, sample=get_sample(project, sample_id, stream=stream), **body)

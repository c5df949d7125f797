from typing import Any

from django.core.files.uploadedfile import UploadedFile

from apps.imports import changes, intake, lifecycle
from apps.imports import serializers as schemas
from apps.imports.models import get_source
from apps.imports.status import status_of
from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import Upload
from apps.streams.serializers import UploadInput, UploadSerializer

Status = dict[str, Any]


@endpoint(answer=schemas.StatusSerializer)
def get_status(project: Project, id: int) -> Status:
    """The lifecycle's state and revision, and what has become of the records read so far."""
    return status_of(get_source(project, id))


@endpoint(body=schemas.HistoryDraftInput, answer=schemas.StatusSerializer)
def save_history_draft(project: Project, id: int, **body: Any) -> Status:
    """Remember a history choice, for whoever activates the source."""
    return status_of(lifecycle.save_history_draft(get_source(project, id), **body))


@endpoint(body=schemas.ActivateInput, answer=schemas.StatusSerializer)
def activate_source(project: Project, id: int, **body: Any) -> Status:
    """Start importing with a validated mapping. The same `operation_key` again changes nothing."""
    return status_of(lifecycle.activate_source(get_source(project, id), **body))


@endpoint(body=schemas.OperationInput, answer=schemas.StatusSerializer)
def operate_source(project: Project, id: int, **body: Any) -> Status:
    """`pause` keeps the position and `resume` catches up. After `disable`, `enable` starts from that moment."""
    return status_of(lifecycle.operate(get_source(project, id), **body))


@endpoint(body=schemas.ExtendBackfillInput, answer=schemas.StatusSerializer)
def set_backfill_limit(project: Project, id: int, **body: Any) -> Status:
    """Raise or lift the limit on messages imported from history."""
    return status_of(lifecycle.set_backfill_limit(get_source(project, id), **body))


@endpoint(body=schemas.TrafficFiltersInput, answer=schemas.StatusSerializer)
def change_filters(project: Project, id: int, **body: Any) -> Status:
    """Change the filters of an activated source, for what it reads from now on."""
    return status_of(changes.change_filters(get_source(project, id), **body))


@endpoint(body=schemas.MappingActivationInput, answer=schemas.StatusSerializer)
def set_active_mapping(project: Project, id: int, **body: Any) -> Status:
    """Use another validated mapping from now on. Imported and held records stay as they are."""
    return status_of(lifecycle.set_active_mapping(get_source(project, id), **body))


@endpoint(body=UploadInput, answer=UploadSerializer)
def upload_file(project: Project, id: int, file: UploadedFile, date_order: str | None = None) -> Upload:
    """Add a file to a `file` source. Its records are stored by the time this answers."""
    assert file.file
    return intake.upload_file(get_source(project, id), file.file, name=file.name or "upload", date_order=date_order)  # type: ignore[arg-type]

from typing import Any

from apps.imports import held
from apps.imports import serializers as schemas
from apps.imports.mapping.replays import start_replay
from apps.imports.models import Replay, get_source
from apps.imports.status import status_of
from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import InboxRecord


@endpoint(query=schemas.HeldQuery, answer=schemas.HeldPageSerializer)
def list_held(project: Project, id: int, cursor: int, limit: int, reason: str) -> dict[str, Any]:
    """Held records in order of arrival. Send `next_cursor` back as `cursor` until it is null."""
    records = list(held.held_records(get_source(project, id), reason=reason).filter(id__gt=cursor)[: limit + 1])
    next_cursor = str(records[limit - 1].pk) if len(records) > limit else None
    return schemas.HeldPageSerializer({"records": records[:limit], "next_cursor": next_cursor}).data


@endpoint(answer=schemas.HeldEvidenceSerializer)
def get_held(project: Project, id: int, record_id: int) -> InboxRecord:
    """One held record, with what the source sent."""
    return held.held_record(get_source(project, id), record_id)


@endpoint(body=schemas.RetryInput, answer=schemas.RetryResultSerializer)
def preview_retry(project: Project, id: int, preview_digest: str | None, **body: Any) -> dict[str, Any]:
    """What a retry of these held records would do. Nothing is written."""
    return held.plan_retry(get_source(project, id), **body).describe()


@endpoint(body=schemas.RetryInput, answer=schemas.RetryResultSerializer)
def retry_held(project: Project, id: int, **body: Any) -> dict[str, Any]:
    """Retry held records exactly as previewed."""
    return held.retry_held(get_source(project, id), **body)


@endpoint(body=schemas.RetryAllInput, answer=schemas.StatusSerializer, status=202)
def retry_all_held(project: Project, id: int, **body: Any) -> dict[str, Any]:
    """Retry every held record with the active mapping, in the background. The status's `replay` shows progress."""
    return status_of(start_replay(get_source(project, id), kind=Replay.Kind.RETRY, **body))


@endpoint(body=schemas.LifecycleInput, answer=schemas.StatusSerializer, status=202)
def reimport(project: Project, id: int, **body: Any) -> dict[str, Any]:
    """Map every stored record again with the active mapping, in the background. The provider is not read again."""
    return status_of(start_replay(get_source(project, id), kind=Replay.Kind.REIMPORT, **body))

from datetime import datetime
from typing import Any

from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import Sample, get_stream
from apps.streams.sampling import services
from apps.streams.serializers import SampleInput, SampleSerializer


@endpoint(body=SampleInput, answer=SampleSerializer, status=202)
def request_sample(
    project: Project, id: int, revision: int, sample_window: dict[str, datetime] | None, **_: Any
) -> Sample:
    """Start a sample, then poll it. Asking again while one is under way returns that one."""
    window = (sample_window["start"].timestamp(), sample_window["end"].timestamp()) if sample_window else None
    return services.request_sample(get_stream(project, id), revision=revision, window=window)


@endpoint(answer=SampleSerializer)
def get_sample(project: Project, id: int) -> Sample:
    """A sample, with its records once it is complete. After 24 hours the answer is 410."""
    return services.get_sample(project, id)

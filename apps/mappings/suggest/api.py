from typing import Any

from rest_framework import serializers

from apps.core.serializers import StrictBooleanField
from apps.mappings.language import MappingDefinition
from apps.mappings.serializers import DigestedPreviewInput, PreviewResultSerializer
from apps.mappings.suggest import services
from apps.projects.models import Project
from apps.projects.routes import endpoint
from apps.streams.models import get_stream
from apps.streams.sampling.services import get_sample


class SuggestInput(DigestedPreviewInput):
    consent = StrictBooleanField(default=False, help_text="Allows excerpts of the sample to be sent to the model.")


class SuggestionSerializer(serializers.Serializer):
    definition = MappingDefinition()
    preview = PreviewResultSerializer()
    rule_evidence = serializers.DictField(child=serializers.CharField())
    model = serializers.CharField()


@endpoint(body=SuggestInput, answer=SuggestionSerializer)
def suggest_mapping(project: Project, id: int, sample_id: str, **body: Any) -> dict[str, Any]:
    """Ask the project's model for a mapping, and preview it. Nothing is saved. A model's failure is a 503."""
    stream = get_stream(project, id)
    return services.suggest_mapping(stream, sample=get_sample(project, sample_id, stream=stream), **body)._asdict()

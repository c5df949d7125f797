from typing import Any

from rest_framework import serializers

from apps.core.serializers import StrictCharField, StrictIntegerField, StrictRegexField, StrictSerializer
from apps.mappings.language import MappingDefinition
from apps.mappings.models import MappingRevision
from apps.mappings.services import validated_revision


class InitializeMappingInput(StrictSerializer):
    expected_revision = StrictIntegerField(min_value=0, default=0)
    sample_id = StrictCharField(min_length=1, max_length=100)


class MappingWrite(StrictSerializer):
    expected_revision = StrictIntegerField(min_value=0)
    definition = MappingDefinition()


class MappingUpgradeInput(StrictSerializer):
    expected_revision = StrictIntegerField(min_value=1)


class PreviewInput(StrictSerializer):
    sample_id = StrictCharField(min_length=1, max_length=100)
    expected_revision = StrictIntegerField(min_value=0)
    definition = MappingDefinition(allow_null=True, default=None)


class DigestedPreviewInput(PreviewInput):
    sample_digest = StrictRegexField(r"^[a-f0-9]{64}$", help_text="From the preview.")


class ValidateInput(DigestedPreviewInput):
    def validate_definition(self, definition: Any) -> None:
        if definition is not None:
            raise serializers.ValidationError("Only a saved mapping can be validated. Save it, then leave this out.")


def _texts() -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField())


def _objects() -> serializers.ListField:
    return serializers.ListField(child=serializers.DictField())


class MappingDocumentSerializer(serializers.Serializer):
    stream_id = serializers.CharField()
    revision = serializers.IntegerField()
    definition = MappingDefinition()
    validated_revision = serializers.SerializerMethodField()
    example_id = serializers.SerializerMethodField()
    example_ids = _texts()
    rule_evidence = serializers.DictField(child=serializers.CharField())
    warnings = _texts()

    def get_validated_revision(self, mapping: MappingRevision) -> int | None:
        return validated_revision(mapping.stream)

    def get_example_id(self, mapping: MappingRevision) -> str | None:
        return next(iter(mapping.example_ids), None)


class TurnProposalSerializer(serializers.Serializer):
    id = serializers.CharField()
    messageId = serializers.CharField()
    user = serializers.CharField()
    session = serializers.CharField()
    input = serializers.CharField()
    output = serializers.CharField()
    version = serializers.CharField()
    source = serializers.CharField()  # type: ignore[assignment]
    references = _objects()
    capture = serializers.ChoiceField(["missing", "empty", "valid", "malformed", "unresolvable", "ambiguous"])
    diagnostics = _texts()
    errors = _texts()  # type: ignore[assignment]
    provenance = serializers.DictField(child=serializers.CharField())
    messages = _objects()
    disposition = serializers.ChoiceField(["ready", "held", "excluded"])
    evaluation_readiness = serializers.CharField()
    learning_eligibility = serializers.DictField()
    rule_name = serializers.CharField()
    history = serializers.DictField()


class FieldGuidanceSerializer(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    candidates = _objects()


class MappingBlockerSerializer(serializers.Serializer):
    code = serializers.CharField()
    count = serializers.IntegerField()


class RuleCoverageSerializer(serializers.Serializer):
    rule_name = serializers.CharField()
    matched = serializers.IntegerField()
    ready = serializers.IntegerField()
    held = serializers.IntegerField()
    excluded = serializers.IntegerField()
    conflicted = serializers.IntegerField()


class PreviewResultSerializer(serializers.Serializer):
    records = TurnProposalSerializer(many=True)
    ready = serializers.IntegerField()
    held = serializers.IntegerField()
    excluded = serializers.IntegerField()
    sourceRecords = serializers.IntegerField()
    messages = serializers.IntegerField()
    sample_digest = serializers.CharField()
    mapping_revision = serializers.IntegerField()
    mapping_digest = serializers.CharField()
    policy_digest = serializers.CharField()
    field_guidance = FieldGuidanceSerializer(many=True)
    blockers = MappingBlockerSerializer(many=True)
    rule_coverage = RuleCoverageSerializer(many=True)
    advisory = serializers.BooleanField()

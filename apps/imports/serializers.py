from rest_framework import serializers

from apps.connections.serializers import ConnectionSerializer
from apps.core.serializers import (
    StrictBooleanField,
    StrictCharField,
    StrictChoiceField,
    StrictFloatField,
    StrictIntegerField,
    StrictListField,
    StrictSerializer,
)
from apps.imports.held import evidence_of, reason_for
from apps.imports.lifecycle import Action
from apps.imports.models import Backfill, Replay, SourceState
from apps.streams.models import InboxRecord
from apps.streams.serializers import SampleSummarySerializer, StreamSerializer, TrafficFilter


class HistoryDraftInput(StrictSerializer):
    revision = StrictIntegerField(min_value=1, help_text="The stream's.")
    history = StrictBooleanField(default=True)
    history_start = StrictFloatField(allow_null=True, default=None, help_text="30 days before the end by default.")
    history_end = StrictFloatField(allow_null=True, default=None, help_text="The moment of activation by default.")


class ActivateInput(HistoryDraftInput):
    mapping_revision = StrictIntegerField(min_value=1)
    operation_key = StrictCharField(min_length=1, max_length=100)


class LifecycleInput(StrictSerializer):
    revision = StrictIntegerField(min_value=1, help_text="The one in the status.")


class OperationInput(LifecycleInput):
    action = StrictChoiceField([action.value for action in Action])


class ExtendBackfillInput(LifecycleInput):
    message_limit = StrictIntegerField(
        min_value=1, max_value=2**53 - 1, allow_null=True, help_text="Null for no limit."
    )


class TrafficFiltersInput(LifecycleInput):
    stream_revision = StrictIntegerField(min_value=1)
    filters = StrictListField(child=TrafficFilter(), max_length=10)


class MappingActivationInput(LifecycleInput):
    mapping_revision = StrictIntegerField(min_value=1)


class RetryInput(MappingActivationInput):
    record_ids = StrictListField(child=StrictCharField(), min_length=1, max_length=50)
    append_late = StrictBooleanField(default=False)
    preview_digest = StrictCharField(allow_null=True, default=None)


class RetryAllInput(LifecycleInput):
    reason = StrictCharField(max_length=60, default="", help_text="Only records whose first error is this code.")
    append_late = StrictBooleanField(default=False)


class HeldQuery(serializers.Serializer):
    cursor = serializers.IntegerField(min_value=0, max_value=2**63 - 1, default=0)
    limit = serializers.IntegerField(min_value=1, max_value=200, default=50)
    reason = serializers.CharField(max_length=60, default="", allow_blank=True)


class CountsSerializer(serializers.Serializer):
    read = serializers.IntegerField()
    imported = serializers.IntegerField()
    replayed = serializers.IntegerField()
    held = serializers.IntegerField()
    pending = serializers.IntegerField()
    excluded = serializers.IntegerField()
    messages = serializers.IntegerField()


class ActivationDraftSerializer(serializers.Serializer):
    history = serializers.BooleanField()
    history_start = serializers.FloatField(allow_null=True)
    history_end = serializers.FloatField(allow_null=True)


class BackfillSerializer(serializers.Serializer):
    state = serializers.ChoiceField(Backfill.values)
    message_limit = serializers.IntegerField(allow_null=True)
    imported_messages = serializers.IntegerField()
    required_total = serializers.IntegerField(allow_null=True)
    history_start = serializers.FloatField(allow_null=True)
    history_end = serializers.FloatField(allow_null=True)
    read_back_to = serializers.FloatField(allow_null=True)


class ProviderReadSerializer(serializers.Serializer):
    waiting = serializers.BooleanField()
    retry_at = serializers.FloatField(allow_null=True)
    code = serializers.CharField(allow_null=True)
    message = serializers.CharField(allow_null=True)
    last_read_at = serializers.FloatField(allow_null=True)


class ReplaySerializer(serializers.Serializer):
    kind = serializers.ChoiceField(Replay.Kind.values)
    total = serializers.IntegerField()
    done = serializers.IntegerField()
    finished_at = serializers.FloatField(allow_null=True)


class StatusSerializer(serializers.Serializer):
    stream_id = serializers.CharField()
    state = serializers.ChoiceField(SourceState.values)
    revision = serializers.IntegerField()
    stream_revision = serializers.IntegerField()
    mapping_revision = serializers.IntegerField(allow_null=True)
    activation_draft = ActivationDraftSerializer(allow_null=True)
    activated_at = serializers.FloatField(allow_null=True)
    counts = CountsSerializer()
    backfill = BackfillSerializer()
    provider_read = ProviderReadSerializer()
    replay = ReplaySerializer(allow_null=True)


class HeldRecordSerializer(serializers.Serializer):
    id = serializers.CharField()
    record_id = serializers.CharField(source="external_id")
    errors = serializers.ListField(child=serializers.CharField())  # type: ignore[assignment]
    message = serializers.SerializerMethodField()
    created_at = serializers.FloatField(allow_null=True)
    first_seen_at = serializers.FloatField()

    def get_message(self, record: InboxRecord) -> str:
        reason = reason_for(record.reason)
        return f"{reason.title.rstrip('.')}. {reason.advice}"


class HeldEvidenceSerializer(HeldRecordSerializer):
    evidence = serializers.SerializerMethodField()

    def get_evidence(self, record: InboxRecord) -> dict:
        return evidence_of(record)


class HeldPageSerializer(serializers.Serializer):
    records = HeldRecordSerializer(many=True)
    next_cursor = serializers.CharField(allow_null=True)


class RetryOutcomeSerializer(serializers.Serializer):
    id = serializers.CharField()
    record_id = serializers.CharField()
    disposition = serializers.ChoiceField(["ready", "held", "excluded"])
    errors = serializers.ListField(child=serializers.CharField())  # type: ignore[assignment]
    user = serializers.CharField()
    session = serializers.CharField()
    messages = serializers.ListField(child=serializers.DictField())
    state = serializers.CharField(required=False, help_text="After a retry, the count that the record is now in.")


class RetryResultSerializer(serializers.Serializer):
    records = RetryOutcomeSerializer(many=True)
    ready = serializers.IntegerField()
    held = serializers.IntegerField()
    excluded = serializers.IntegerField()
    preview_digest = serializers.CharField()


class DeletionSerializer(serializers.Serializer):
    deleted = serializers.BooleanField()
    warnings = serializers.ListField(child=serializers.CharField())


class InspectionSerializer(serializers.Serializer):
    connections = ConnectionSerializer(many=True)
    streams = StreamSerializer(many=True)
    samples = SampleSummarySerializer(many=True)
    mapping_available = serializers.BooleanField()
    activation_available = serializers.BooleanField()
    sample_row_limit = serializers.IntegerField()
    sample_ttl_seconds = serializers.IntegerField()


class SetupContextSerializer(serializers.Serializer):
    setup_version = serializers.IntegerField()
    api_base_path = serializers.CharField()
    project_id = serializers.CharField()
    review_path = serializers.CharField()
    providers = serializers.ListField(child=serializers.CharField())
    provider_regions = serializers.DictField(child=serializers.ListField(child=serializers.CharField()))
    mapping_versions = serializers.ListField(child=serializers.IntegerField())
    mapping_scopes = serializers.ListField(child=serializers.CharField())
    mapping_schema = serializers.DictField()
    sample_row_limit = serializers.IntegerField()
    sample_ttl_seconds = serializers.IntegerField()
    limits = serializers.DictField(child=serializers.IntegerField())
    connection_ids = serializers.ListField(child=serializers.CharField())
    stream_ids = serializers.ListField(child=serializers.CharField())

from typing import Any

from django.http import QueryDict
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.connections.serializers import RevisionInput
from apps.core.serializers import (
    StrictCharField,
    StrictChoiceField,
    StrictDateTimeField,
    StrictIntegerField,
    StrictListField,
    StrictRegexField,
    StrictSerializer,
)
from apps.core.times import LATEST_TIME, to_iso
from apps.streams.models import Sample
from apps.streams.sampling.services import evidence_of


class TrafficFilter(StrictSerializer):
    path = StrictRegexField(r"^(metadata\.[A-Za-z0-9_.-]+|span_attributes\.name|tags)$", max_length=160)
    op = StrictChoiceField(["eq", "in", "exists"])
    values = StrictListField(child=StrictCharField(), max_length=20, default=list)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        count = len(attrs["values"])
        fits, rule = {
            "eq": (count == 1, "`eq` needs exactly one value."),
            "in": (count >= 1, "`in` needs at least one value."),
            "exists": (count == 0, "`exists` takes no values."),
        }[attrs["op"]]
        if not fits:
            raise serializers.ValidationError({"values": [rule]})
        return attrs


class StreamInput(RevisionInput):
    external_project_id = StrictCharField(min_length=1, max_length=512)
    filters = StrictListField(child=TrafficFilter(), max_length=10, default=list)


class SampleWindow(StrictSerializer):
    start = StrictDateTimeField()
    end = StrictDateTimeField()

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not 0 <= attrs["start"].timestamp() < attrs["end"].timestamp() <= LATEST_TIME:
            raise serializers.ValidationError("The window must start in 1970 or later, and before it ends.")
        return attrs


class SampleInput(RevisionInput):
    revision = StrictIntegerField(min_value=1, help_text="The stream's.")
    sample_window = SampleWindow(allow_null=True, default=None, help_text="The last 30 days by default.")


class UploadInput(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True)
    date_order = StrictChoiceField(["day-first", "month-first"], required=False, help_text="For dates like 01/02/2026.")

    def to_internal_value(self, data: Any) -> Any:
        values = super().to_internal_value(data)
        if isinstance(data, QueryDict) and (data.keys() - self.fields.keys() or len(data.getlist("file")) > 1):
            raise serializers.ValidationError({"file": ["Send one file a request, and no field but `date_order`."]})
        return values


class StreamSerializer(serializers.Serializer):
    id = serializers.CharField()
    connection_id = serializers.CharField()
    project_id = serializers.CharField()
    external_project_id = serializers.CharField()
    workspace_id = serializers.CharField()
    revision = serializers.IntegerField()
    filters = TrafficFilter(many=True)
    filter_execution = serializers.ChoiceField(["before_download", "partial", "after_download"])
    status = serializers.ChoiceField(["draft"], default="draft", help_text="Fixed. The status route has the state.")
    expires_at = serializers.FloatField(allow_null=True, help_text="Always null: drafts do not expire.")
    ingest_path = serializers.CharField(allow_null=True, help_text="Where an `otel` source takes OTLP/HTTP.")


class _IsoTime(serializers.DateTimeField):
    def to_representation(self, value: Any) -> str:
        return to_iso(value)


class SampleBucketSerializer(serializers.Serializer):
    start = _IsoTime()
    end = _IsoTime()
    status = serializers.ChoiceField(["sampled", "empty", "unread"])
    retained = serializers.IntegerField()
    code = serializers.CharField(allow_null=True)


class SampleSummarySerializer(serializers.Serializer):
    id = serializers.CharField()
    stream_id = serializers.CharField()
    project_id = serializers.CharField(source="stream.project_id")
    status = serializers.ChoiceField(Sample.Status.values, source="current_status")
    code = serializers.SerializerMethodField(help_text="Why it waits or failed.")
    message = serializers.CharField()
    retry_at = serializers.FloatField()
    expires_at = serializers.FloatField()
    sample_window = serializers.SerializerMethodField()
    buckets = SampleBucketSerializer(many=True)
    example_ids = serializers.ListField(child=serializers.CharField())
    truncated = serializers.BooleanField()
    coverage = serializers.CharField(default="Bounded recent snapshot; conversation completeness is not established.")
    records = serializers.SerializerMethodField()

    def get_code(self, sample: Sample) -> str | None:
        return sample.code or None

    @extend_schema_field(SampleWindow(allow_null=True))
    def get_sample_window(self, sample: Sample) -> dict[str, str] | None:
        if sample.window_start is None or sample.window_end is None:
            return None
        return {"start": to_iso(sample.window_start), "end": to_iso(sample.window_end)}

    def get_records(self, sample: Sample) -> list[dict[str, Any]]:
        return []


class SampleSerializer(SampleSummarySerializer):
    def get_records(self, sample: Sample) -> list[dict[str, Any]]:
        return evidence_of(sample).with_context() if sample.status == Sample.Status.COMPLETE else []


class UploadSerializer(serializers.Serializer):
    id = serializers.CharField()
    name = serializers.CharField()
    format = serializers.CharField()
    records = serializers.IntegerField()
    new_records = serializers.IntegerField()
    notes = serializers.ListField(child=serializers.CharField())

from typing import Any

from rest_framework import serializers

from apps.connections.models import Kind
from apps.connections.providers.registry import REGIONS
from apps.core.serializers import StrictCharField, StrictChoiceField, StrictIntegerField, StrictSerializer

REGION_NAMES = list(dict.fromkeys(name for names in REGIONS.values() for name in names))
_PASSWORD = {"input_type": "password"}


class CredentialFields(StrictSerializer):
    api_key = StrictCharField(min_length=1, max_length=4096, style=_PASSWORD, help_text="The provider's read key.")
    public_key = StrictCharField(min_length=1, max_length=4096, allow_null=True, default=None, help_text="Langfuse.")
    workspace_id = StrictCharField(min_length=1, max_length=512, allow_null=True, default=None, help_text="LangSmith.")
    base_url = StrictCharField(max_length=2048, allow_null=True, default=None, help_text="For a self-hosted server.")


class ConnectionInput(CredentialFields):
    api_key = StrictCharField(
        min_length=1,
        max_length=4096,
        required=False,
        style=_PASSWORD,
        help_text="The provider's read key; for `otel`, the token that the exporter will send. Only `file` needs none.",
    )
    provider = StrictChoiceField(Kind.values, default=Kind.BRAINTRUST.value)
    region = StrictChoiceField(REGION_NAMES, default="us")
    name = StrictCharField(min_length=1, max_length=120)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "api_key" not in attrs and attrs["provider"] != Kind.FILE:
            raise serializers.ValidationError({"api_key": ["This field is required."]})
        return attrs


class RotationInput(CredentialFields):
    revision = StrictIntegerField(min_value=1, help_text="The connection's.")
    region = StrictChoiceField(REGION_NAMES, allow_null=True, default=None)


class RevisionInput(StrictSerializer):
    revision = StrictIntegerField(min_value=1, help_text="The connection's.")
    lifecycle_revision = StrictIntegerField(min_value=1, allow_null=True, default=None)


class ConnectionSerializer(serializers.Serializer):
    id = serializers.CharField()
    project_id = serializers.CharField()
    name = serializers.CharField()
    provider = serializers.ChoiceField(Kind.values)
    region = serializers.ChoiceField(REGION_NAMES)
    base_url = serializers.SerializerMethodField()
    revision = serializers.IntegerField()
    credential_version = serializers.IntegerField()
    expires_at = serializers.FloatField(allow_null=True, help_text="Always null: connections do not expire.")

    def get_base_url(self, connection: Any) -> str | None:
        return connection.base_url or None


class ExternalProjectSerializer(serializers.Serializer):
    id = serializers.CharField()
    workspace_id = serializers.CharField()
    name = serializers.CharField()


class DiscoverySerializer(serializers.Serializer):
    projects = ExternalProjectSerializer(many=True)
    truncated = serializers.BooleanField()

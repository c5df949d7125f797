from collections.abc import Iterator
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.conversations.turns import MAX_ID_LENGTH
from apps.core.serializers import (
    StrictBooleanField,
    StrictCharField,
    StrictChoiceField,
    StrictIntegerField,
    StrictListField,
)
from apps.core.times import LATEST_TIME
from apps.core.wire import WireSerializer

RETRIEVED_KINDS = ("profile", "user_playbook", "agent_playbook")
KINDS = (*RETRIEVED_KINDS, "playbook")
MAX_ITEMS = 1_000
MAX_TEXT_LENGTH = 1_000_000


class Text(StrictCharField):
    """Leaves out DRF's slow search for NULs and surrogates, which the JSON parser has already replaced."""

    def run_validators(self, value: str) -> None:
        if self.max_length is not None and len(value) > self.max_length:
            self.fail("max_length", max_length=self.max_length)


class Identifier(Text):
    def __init__(self, **options: Any) -> None:
        super().__init__(min_length=1, max_length=MAX_ID_LENGTH, **options)

    def to_internal_value(self, data: Any) -> str:
        if not (text := super().to_internal_value(data).strip()):
            self.fail("blank")
        return text


@extend_schema_field({})
class AnyValue(serializers.Field):
    def to_internal_value(self, data: Any) -> Any:
        return data


def items(child: serializers.Serializer) -> StrictListField:
    return StrictListField(child=child, max_length=MAX_ITEMS, required=False)


class RetrievedLearningSerializer(WireSerializer):
    kind = StrictChoiceField(RETRIEVED_KINDS)
    learning_id = Text(min_length=1, max_length=MAX_ID_LENGTH)
    exposure_receipt = Text(required=False, help_text="Has no effect.")


class CitationSerializer(WireSerializer):
    kind = StrictChoiceField(KINDS)
    real_id = Text(max_length=MAX_ID_LENGTH)
    tag = Text(required=False, help_text="Has no effect.")
    title = Text(required=False, max_length=MAX_TEXT_LENGTH)


class ToolUsedSerializer(WireSerializer):
    tool_name = Text(max_length=MAX_ID_LENGTH)
    tool_data = AnyValue(required=False, help_text="Its `output` or `result` is the result; the rest are arguments.")
    status = AnyValue(required=False)


class InteractionDataSerializer(WireSerializer):
    role = Text(max_length=1_000, default="User")
    content = Text(max_length=MAX_TEXT_LENGTH, required=False)
    shadow_content = Text(max_length=MAX_TEXT_LENGTH, required=False, help_text="The reply made without learnings.")
    expert_content = Text(max_length=MAX_TEXT_LENGTH, required=False, help_text="Not stored.")
    created_at = StrictIntegerField(
        min_value=0,
        max_value=LATEST_TIME,
        required=False,
        error_messages={"max_value": "Give the time in Unix seconds, not milliseconds."},
    )
    retrieved_learnings = items(RetrievedLearningSerializer())
    citations = items(CitationSerializer())
    tools_used = items(ToolUsedSerializer())
    user_action = StrictChoiceField(("none", "click", "scroll", "type"), default="none")
    user_action_description = Text(max_length=10_000, required=False)
    interacted_image_url = Text(max_length=2_048, required=False)
    image_encoding = Text(required=False, help_text="Base64. Not stored.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["user_action"] != "none" and not attrs.get("user_action_description", "").strip():
            raise serializers.ValidationError({"user_action_description": "An action needs a description."})
        if attrs.get("interacted_image_url") and attrs.get("image_encoding"):
            raise serializers.ValidationError("Give interacted_image_url or image_encoding, not both.")
        return attrs


class PublishRequestSerializer(WireSerializer):
    user_id = Identifier()
    session_id = Identifier()
    interaction_data_list = StrictListField(child=InteractionDataSerializer(), min_length=1, max_length=MAX_ITEMS)
    request_id = Identifier(required=False, allow_null=True, help_text="Makes a retry safe: an id is stored once.")
    source = Text(max_length=1_000, default="")  # type: ignore[assignment]
    agent_version = Text(max_length=1_000, default="", help_text="Empty is stored as `agent-v0`.")
    evaluation_only = StrictBooleanField(default=False)
    session_finished = StrictBooleanField(default=False, help_text="Judge it without waiting for it to go quiet.")
    retrieval_experiment_id = Identifier(required=False, allow_null=True)
    retrieval_experiment_arm = StrictChoiceField(("treatment", "holdout"), required=False, allow_null=True)
    skip_aggregation = StrictBooleanField(required=False, help_text="Has no effect.")
    force_extraction = StrictBooleanField(required=False, help_text="Has no effect.")
    override_learning_stall = StrictBooleanField(required=False, help_text="Has no effect.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs["evaluation_only"] and attrs.get("force_extraction"):
            raise serializers.ValidationError("evaluation_only cannot be combined with force_extraction.")
        if bool(attrs.get("retrieval_experiment_id")) != bool(attrs.get("retrieval_experiment_arm")):
            raise serializers.ValidationError(
                "Give both retrieval_experiment_id and retrieval_experiment_arm, or neither."
            )
        if sum(len(item.get("retrieved_learnings", ())) for item in attrs["interaction_data_list"]) > MAX_ITEMS:
            raise serializers.ValidationError(f"A request has at most {MAX_ITEMS:,} retrieved learnings.")
        return attrs


class PublishResponseSerializer(serializers.Serializer):
    success = serializers.BooleanField()
    message = serializers.CharField()
    warnings = serializers.ListField(child=serializers.CharField())
    request_id = serializers.CharField()
    storage_type = serializers.CharField()
    storage_label = serializers.CharField(allow_null=True)
    profiles_added = serializers.IntegerField()
    playbooks_added = serializers.IntegerField()
    learning_status = serializers.ChoiceField(("done", "deferred"))
    learning_reason = serializers.CharField(allow_null=True)


def unknown_keys(serializer: Any, data: Any, path: str = "") -> Iterator[str]:
    """The places in valid data of keys that the serializer dropped."""
    fields = serializer.fields.fields
    for key, value in data.items():
        if key not in fields:
            yield path + key[:100]
        elif type(value) is list and isinstance(fields[key], StrictListField):
            for number, item in enumerate(value):
                yield from unknown_keys(fields[key].child, item, f"{path}{key}[{number}].")

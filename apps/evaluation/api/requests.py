"""The bodies of the evaluation routes."""

from typing import Any

from rest_framework import serializers

from apps.conversations.turns import MAX_ID_LENGTH
from apps.core.serializers import (
    StrictBooleanField,
    StrictCharField,
    StrictChoiceField,
    StrictDateTimeField,
    StrictIntegerField,
    StrictListField,
)
from apps.core.times import LATEST_TIME
from apps.core.wire import WireSerializer
from apps.evaluation.models import Lean
from apps.evaluation.outcomes.reported import MAX_RESULTS

MAX_SOURCE_SETS = 200
MAX_SOURCES = 10_000
MAX_COUNT = 1_000_000
LEANS = [lean.name.lower() for lean in Lean]


class WordsField(StrictCharField):
    """Text that is more than white space."""

    def __init__(self, *, max_length: int = MAX_ID_LENGTH, **options: Any) -> None:
        super().__init__(min_length=1, max_length=max_length, **options)

    def to_internal_value(self, data: Any) -> str:
        if not (text := super().to_internal_value(data)).strip():
            self.fail("blank")
        return text


def name_field(**options: Any) -> StrictCharField:
    return StrictCharField(max_length=MAX_ID_LENGTH, **options)


def bound_field(**options: Any) -> StrictIntegerField:
    return StrictIntegerField(min_value=0, max_value=2**63 - 1, **options)


class EvaluationSourceSetRequestSerializer(WireSerializer):
    label = WordsField()  # type: ignore[assignment]
    sources = StrictListField(child=name_field(), min_length=1, max_length=MAX_SOURCES)


class WindowSerializer(WireSerializer):
    from_ts = bound_field(help_text="Unix seconds, inclusive.")
    to_ts = bound_field(help_text="Unix seconds, inclusive.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if data["from_ts"] > data["to_ts"]:
            raise serializers.ValidationError("from_ts must not be after to_ts.", "value_error")
        return data | {name: min(data[name], LATEST_TIME) for name in ("from_ts", "to_ts")}


class GetEvaluationOverviewRequestSerializer(WindowSerializer):
    bucket = StrictChoiceField(choices=["day", "week"], default="week")
    include_shadow = StrictBooleanField(default=True)
    include_session_ids = StrictBooleanField(default=True, help_text="False leaves the lists of session ids empty.")
    source_sets = StrictListField(
        child=EvaluationSourceSetRequestSerializer(), max_length=MAX_SOURCE_SETS, default=list
    )

    def validate_source_sets(self, sets: list[dict[str, Any]]) -> list[dict[str, Any]]:
        sets = [each | {"label": each["label"].strip()} for each in sets]
        if len({each["label"] for each in sets}) < len(sets):
            raise serializers.ValidationError("Two source sets have the same label.", "value_error")
        sources = [source for each in sets for source in each["sources"]]
        if len(set(sources)) < len(sources):
            raise serializers.ValidationError("A source may be listed only once, in one set.", "value_error")
        return sets


class RulesQuerySerializer(WindowSerializer):
    from_ts = serializers.IntegerField(min_value=0)  # type: ignore[assignment]
    to_ts = serializers.IntegerField(min_value=0)  # type: ignore[assignment]


class EstimateQuerySerializer(WindowSerializer):
    of = StrictChoiceField(choices=["backlog", "history", "regenerate"])
    from_ts = serializers.IntegerField(min_value=0, default=0, help_text="For regenerate.")  # type: ignore[assignment]
    to_ts = serializers.IntegerField(min_value=0, default=LATEST_TIME)  # type: ignore[assignment]


class RegenerateRequestSerializer(WindowSerializer):
    evaluation_name = StrictCharField(required=False, help_text="Ignored.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if data["from_ts"] >= data["to_ts"]:
            raise serializers.ValidationError("from_ts must be before to_ts.", "value_error")
        return super().validate(data)


class GradeOnDemandRequestSerializer(WireSerializer):
    session_id = WordsField()
    agent_version = WordsField(help_text="A session has one verdict, which carries the session's own version.")
    user_id = name_field(required=False, help_text="By default, the first user who had this session id.")
    evaluation_name = StrictCharField(required=False, help_text="Ignored.")


class TimeFilterSerializer(WireSerializer):
    start_time = StrictDateTimeField(required=False, help_text="Inclusive. Without an offset, UTC.")
    end_time = StrictDateTimeField(required=False, help_text="Inclusive. Without an offset, UTC.")

    def validate(self, data: dict[str, Any]) -> dict[str, Any]:
        if "start_time" in data and "end_time" in data and data["end_time"] <= data["start_time"]:
            raise serializers.ValidationError("end_time must be after start_time.", "value_error")
        return data


class GetAgentSuccessEvaluationResultsRequestSerializer(TimeFilterSerializer):
    agent_version = name_field(required=False)
    limit = StrictIntegerField(min_value=1, default=100)


class GetRetrievedLearningEvaluationResultsRequestSerializer(TimeFilterSerializer):
    user_id = name_field(required=False)
    session_id = name_field(required=False)
    limit = StrictIntegerField(min_value=1, max_value=1_000, default=100)


class RecentComparisonsQuerySerializer(WireSerializer):
    limit = serializers.IntegerField(default=10, help_text="Brought into the range from 1 to 100.")


class ReportedResultSerializer(WireSerializer):
    user_id = name_field(required=False, help_text="Needed where users share a session id.")
    session_id = WordsField()
    agent_version = name_field(required=False, help_text="By default the session's, by which the figures always go.")
    is_success = StrictBooleanField()
    failure_type = StrictCharField(max_length=200, required=False)
    failure_reason = StrictCharField(max_length=100_000, required=False)
    evaluation_name = name_field(required=False)
    created_at = StrictIntegerField(min_value=0, max_value=LATEST_TIME, required=False, help_text="Dates the session.")
    regular_vs_shadow = StrictChoiceField(choices=LEANS, required=False)
    number_of_correction_per_session = StrictIntegerField(min_value=0, max_value=MAX_COUNT, default=0)
    user_turns_to_resolution = StrictIntegerField(min_value=0, max_value=MAX_COUNT, required=False)
    is_escalated = StrictBooleanField(default=False)
    tags = StrictListField(child=name_field(), max_length=100, required=False)


class ReportResultsRequestSerializer(WireSerializer):
    results = StrictListField(child=ReportedResultSerializer(), max_length=MAX_RESULTS)

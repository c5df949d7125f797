"""The routes' answers. Rates are in percent, and changes in percentage points."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework.serializers import (
    CharField,
    ChoiceField,
    DateField,
    FloatField,
    IntegerField,
    Serializer,
    SerializerMethodField,
)

from apps.evaluation.figures.statistics import Change
from apps.insights.moved.split import Certainty, Obstacle, certainty


class PercentField(FloatField):
    def to_representation(self, value: Any) -> Any:
        return 100 * value


class InsightRateSerializer(Serializer):
    percent = PercentField(source="value", allow_null=True)
    low = PercentField(allow_null=True, help_text="Of the 95% interval.")
    high = PercentField(allow_null=True)
    count = IntegerField(source="total")
    n = IntegerField()


class InsightChangeSerializer(Serializer):
    pp = PercentField(source="value")
    low_pp = PercentField(source="low", help_text="Of the 95% interval.")
    high_pp = PercentField(source="high")
    certainty = SerializerMethodField()

    @extend_schema_field(ChoiceField([each.value for each in Certainty if each != Certainty.CANNOT_TELL]))
    def get_certainty(self, change: Change) -> str:
        return certainty(change).value


class MovedSourceSerializer(Serializer):
    source = CharField(allow_blank=True)  # type: ignore[assignment]
    before = InsightRateSerializer()
    after = InsightRateSerializer()
    mix_pp = PercentField(source="mix", help_text="From the change in its share of the traffic.")
    within_pp = PercentField(source="within", help_text="From the change in its own rate.")
    contribution_pp = PercentField(source="contribution")


class MovedFailureTypeSerializer(Serializer):
    failure_type = CharField()
    before = InsightRateSerializer(help_text="Among all sessions with a verdict.")
    after = InsightRateSerializer()
    contribution = InsightChangeSerializer(help_text="To the success rate: negative if the type became more common.")


class WhatMovedSerializer(Serializer):
    before = InsightRateSerializer(source="split.before")
    after = InsightRateSerializer(source="split.after")
    total = InsightChangeSerializer(source="split.total", allow_null=True)
    mix = InsightChangeSerializer(source="split.mix", allow_null=True)
    agent = InsightChangeSerializer(source="split.agent", allow_null=True)
    judge = InsightChangeSerializer(source="split.judge", allow_null=True)
    agent_and_judge = InsightChangeSerializer(source="split.within", allow_null=True)
    obstacle = ChoiceField(
        [each.value for each in Obstacle], source="split.obstacle", allow_null=True, help_text="Why parts are null."
    )
    judged_twice = IntegerField(source="split.judges.paired", help_text="Sessions that measured the judge's part.")
    judged_side_by_side = IntegerField(source="split.judges.overlapping")
    sample_size = IntegerField(help_text="How many sessions `judge-sample` would judge again.")
    sources = MovedSourceSerializer(source="split.sources", many=True)
    failure_types = MovedFailureTypeSerializer(source="split.failure_types", many=True)


class JudgeSampleSerializer(Serializer):
    job_id = CharField(source="pk", help_text="For `GET /api/evaluations/regenerate/{job_id}`.")
    total = IntegerField(source="sampled_count")


class ThemeDaySerializer(InsightRateSerializer):
    day = DateField()


class ThemeExampleSerializer(Serializer):
    session = IntegerField(help_text="For `GET /api/sessions/{id}`.")
    reason = CharField()


class ThemeSerializer(Serializer):
    theme = IntegerField(allow_null=True, help_text="For `GET /api/sessions?theme=`. Null when grouped by type.")
    failure_type = CharField(allow_null=True)
    name = CharField()
    description = CharField(allow_blank=True)
    count = IntegerField()
    percent_of_failures = PercentField()
    last_week = InsightRateSerializer(help_text="Among all sessions with a verdict, like the other rates.")
    week_before = InsightRateSerializer()
    change = InsightChangeSerializer(allow_null=True)
    days = ThemeDaySerializer(many=True)
    examples = ThemeExampleSerializer(many=True)


class GroupingErrorSerializer(Serializer):
    code = CharField(source="error_code")
    message = CharField(source="error_message")
    retry_at = FloatField(help_text="Unix seconds.")


class ThemesSerializer(Serializer):
    grouped_by = ChoiceField(["theme", "failure_type"])
    failures = IntegerField()
    grouped = IntegerField(help_text="The failures that are in a group.")
    error = GroupingErrorSerializer(allow_null=True, help_text="Why the last attempt to group failures stopped.")
    themes = ThemeSerializer(many=True)

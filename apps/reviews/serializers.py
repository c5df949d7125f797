from dataclasses import replace
from typing import Any, get_args

from rest_framework import serializers
from rest_framework.serializers import BooleanField, CharField, ChoiceField, FloatField, IntegerField, Serializer

from apps.core.serializers import StrictCharField, StrictChoiceField, StrictIntegerField, StrictSerializer
from apps.core.times import DAY, LATEST_TIME, day_of
from apps.evaluation.figures.scope import Scope
from apps.evaluation.sessions.filters import LARGEST_ID, Filters, SessionFilters, scope_of
from apps.projects.models import Project
from apps.reviews.findings import Status
from apps.reviews.models import Answer


class PoolQuery(SessionFilters):
    """The dashboard's filters. Without dates, all time."""

    NAMES: tuple[str, ...] = ("from", "to", "source", "version")

    def get_fields(self) -> dict[str, serializers.Field]:
        return {name: field for name, field in super().get_fields().items() if name in self.NAMES}

    def to_internal_value(self, data: Any) -> Filters:
        if unknown := sorted(data.keys() - self.fields.keys()):
            raise serializers.ValidationError({name: ["Unknown parameter."] for name in unknown[:20]})
        return super().to_internal_value(data)

    @staticmethod
    def scope(project: Project, filters: Filters) -> Scope:
        scope, last = scope_of(project, filters), day_of(LATEST_TIME) * DAY
        return replace(scope, start=scope.start or 0, end=last if scope.end is None else scope.end)


class LabelsQuery(PoolQuery):
    NAMES = (*PoolQuery.NAMES, "disagreeing", "cursor", "limit")

    disagreeing = BooleanField(default=False, help_text="Only labels that contradict the session's verdict.")
    cursor = IntegerField(min_value=1, max_value=LARGEST_ID, default=LARGEST_ID, help_text="A page's `next_cursor`.")
    limit = IntegerField(min_value=1, max_value=500, default=50)


class ReviewerInput(StrictSerializer):
    reviewer = StrictCharField(min_length=1, max_length=150, help_text="Each name gets sessions of its own.")


class ReviewAnswerInput(ReviewerInput):
    answer = StrictChoiceField(choices=Answer.values)


class HandPickedInput(ReviewerInput):
    session = StrictIntegerField(min_value=1, max_value=LARGEST_ID, help_text="The `id` from `/api/sessions`.")
    answer = StrictChoiceField(choices=[Answer.SUCCESS.value, Answer.FAILURE.value])


class BlindMessageSerializer(Serializer):
    role = CharField()
    content = CharField(source="text")
    tool_calls = serializers.ListField(child=serializers.DictField(child=CharField()), source="tools")


class BlindSessionSerializer(Serializer):
    """Nothing here leads to the verdict: no session id, score or chance."""

    label_id = IntegerField(allow_null=True, help_text="Null when every session has been seen.")
    messages = BlindMessageSerializer(many=True)


class AnsweredSerializer(Serializer):
    label_id = IntegerField(source="pk")
    answer = ChoiceField(Answer.values)


class LabelSerializer(AnsweredSerializer):
    session = IntegerField(source="session_id", help_text="For `/api/sessions/{id}`.")
    reviewer = CharField()
    answered_at = FloatField(source="changed_at")
    verdict_is_success = BooleanField(source="session.outcome.is_success", allow_null=True)
    revision = IntegerField(help_text="That of the session's content when it was shown.")
    is_unchanged = BooleanField(help_text="The session still has that content.")
    is_hand_picked = BooleanField()
    is_scripted = BooleanField(help_text="Made up for the demo.")
    chance = FloatField(allow_null=True, help_text="That any of the draws so far would find this session.")


class LabelPageSerializer(Serializer):
    results = LabelSerializer(many=True)
    next_cursor = IntegerField(allow_null=True)


class IntervalSerializer(Serializer):
    value = FloatField()
    low = FloatField(help_text="Of the 95% interval.")
    high = FloatField()


class FindingsSerializer(Serializer):
    status = ChoiceField(get_args(Status), help_text="Unless `ok`, the three estimates are null.")
    sessions = IntegerField(source="pool.total", help_text="How many the rates are about.")
    labels = IntegerField(source="n", help_text="How many the estimates rest on.")
    scripted_labels = IntegerField(source="scripted", help_text="Those of them that the demo made up.")
    left_out = serializers.DictField(child=IntegerField(), help_text="Other answers, counted by the reason.")
    unreached_share = FloatField(source="unreached", help_text="Of the sessions; no draw could have found these.")
    judged_success_rate = FloatField(source="judged_success", allow_null=True, help_text="From 0 to 1, as are all.")
    corrected_success_rate = IntervalSerializer(source="success", allow_null=True)
    agreement = IntervalSerializer(allow_null=True)
    kappa = IntervalSerializer(allow_null=True)

"""The shapes that the session routes answer in."""

from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    FloatField,
    IntegerField,
    ListField,
    Serializer,
    SerializerMethodField,
)

from apps.evaluation.api.answers import AgentSuccessEvaluationResultSerializer
from apps.evaluation.ledger import State
from apps.evaluation.models import Lean, Origin, ShadowComparison, Verdict


class SessionSerializer(Serializer):
    id = IntegerField(help_text="Turnlight's own id, for `/api/sessions/{id}`.")
    session_id = CharField()
    user_id = CharField()
    created_at = FloatField(help_text="Its first message, unless a reported outcome gave a time.")
    last_message_at = FloatField()
    source = CharField()  # type: ignore[assignment]
    agent_version = CharField()
    message_count = IntegerField()
    user_turns = IntegerField()
    opening = CharField(help_text="The start of the user's first message.")
    state = ChoiceField(State.values, help_text="Why it has a verdict, or lacks one.")
    verdict = AgentSuccessEvaluationResultSerializer(allow_null=True)


class SessionPageSerializer(Serializer):
    results = SessionSerializer(many=True)
    next_cursor = CharField(allow_null=True)
    search_is_behind = BooleanField(help_text="Some new or changed sessions are not indexed yet, so `q` missed them.")


class ToolCallSerializer(Serializer):
    name = CharField()
    arguments = CharField()
    result = CharField()
    error = CharField()


class UseVerdictSerializer(Serializer):
    is_relevant = BooleanField(allow_null=True)
    relevance_reason = CharField()
    impact = CharField()
    impact_reason = CharField()
    diagnosis = CharField()
    diagnosis_reason = CharField()


class UseSerializer(Serializer):
    id = IntegerField(source="learning.pk", help_text="For the `learning` filter.")
    kind = CharField(source="learning.kind")
    learning_id = CharField(source="learning.learning_id")
    title = CharField(source="learning.title")
    cited = BooleanField()
    verdict = UseVerdictSerializer(allow_null=True)


class MessageComparisonSerializer(Serializer):
    regular_vs_shadow = SerializerMethodField()
    reason = CharField()
    prompt_version = CharField()

    def get_regular_vs_shadow(self, comparison: ShadowComparison) -> str | None:
        return None if comparison.lean is None else Lean(comparison.lean).name.lower()


class TurnScoreSerializer(Serializer):
    name = CharField()
    value = FloatField()


class SessionMessageSerializer(Serializer):
    id = IntegerField(source="message.pk")
    role = CharField(source="message.role")
    content = CharField(source="message.content")
    created_at = FloatField(source="message.created_at")
    trace_id = CharField(source="turn.trace_id")
    is_correction = BooleanField()
    tool_calls = ToolCallSerializer(many=True)
    learnings = UseSerializer(many=True, source="uses")
    shadow_content = CharField(source="message.shadow")
    shadow_comparison = MessageComparisonSerializer(source="comparison", allow_null=True)
    scores = TurnScoreSerializer(many=True, help_text="Those of the turn, on its last message.")


class JudgeCallSerializer(Serializer):
    model = CharField()
    prompt_version = CharField()
    input_tokens = IntegerField()
    output_tokens = IntegerField()
    cuts = ListField(child=CharField(), help_text="A sentence for each way the transcript was shortened.")


class SessionVerdictSerializer(Serializer):
    result_id = IntegerField(source="pk")
    counts = SerializerMethodField(help_text="True for the one verdict that the figures use.")
    is_stale = BooleanField(help_text="The messages have changed since.")
    origin = ChoiceField(Origin.values)
    is_success = BooleanField()
    failure_type = CharField(allow_null=True)
    failure_reason = CharField(allow_null=True)
    summary = CharField()
    is_escalated = BooleanField()
    number_of_correction_per_session = IntegerField(source="corrections")
    judged_at = FloatField(source="created_at")
    judge_id = IntegerField(allow_null=True)
    judge_version = IntegerField(source="judge.number", allow_null=True)
    call = JudgeCallSerializer(allow_null=True)

    def get_counts(self, verdict: Verdict) -> bool:
        return verdict.outcome_of_id is not None


class SessionDetailSerializer(SessionSerializer):
    messages = SessionMessageSerializer(many=True)
    verdicts = SessionVerdictSerializer(many=True, help_text="The one that counts, then the others, newest first.")

"""The answers of the evaluation routes, apart from the overview's."""

from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DateTimeField,
    FloatField,
    IntegerField,
    ListField,
    Serializer,
)

from apps.evaluation.api.requests import LEANS
from apps.evaluation.models import Diagnosis, Impact, LearningStatus, Origin, RegenerateJob
from apps.evaluation.models.verdicts import JUDGED_KINDS


def text(*, null: bool = False, help_text: str | None = None) -> CharField:
    return CharField(allow_blank=True, allow_null=null, help_text=help_text)


class AgentSuccessEvaluationResultSerializer(Serializer):
    result_id = IntegerField()
    user_id = text()
    agent_version = text()
    session_id = text()
    is_success = BooleanField()
    failure_type = text(null=True)
    failure_reason = text(null=True)
    evaluation_name = text()
    created_at = IntegerField(help_text="The session's first message, unless a reported outcome gave a time.")
    regular_vs_shadow = ChoiceField(LEANS, allow_null=True)
    number_of_correction_per_session = IntegerField(min_value=0)
    user_turns_to_resolution = IntegerField(allow_null=True)
    is_escalated = BooleanField()
    trajectory_visibility_snapshot = text(null=True, help_text="PostgreSQL's snapshot when the transcript was read.")
    trajectory_gc_epoch = IntegerField(allow_null=True, help_text="Removals in the project by then; PostgreSQL only.")
    tags = ListField(child=text(), allow_null=True, help_text="Null until the verdict has been tagged.")
    origin = ChoiceField(Origin.values)
    judge_version = IntegerField(allow_null=True)


class GetAgentSuccessEvaluationResultsResponseSerializer(Serializer):
    success = BooleanField()
    agent_success_evaluation_results = AgentSuccessEvaluationResultSerializer(many=True)
    msg = text()


class PlaybookDiagnosisSerializer(Serializer):
    category = ChoiceField(Diagnosis.values)
    reason = CharField(max_length=4_000)
    evidence_interaction_ids = ListField(child=IntegerField(), max_length=20)


class RetrievedLearningEvaluationResultSerializer(Serializer):
    result_id = IntegerField()
    user_id = text()
    session_id = text()
    agent_version = text()
    interaction_id = IntegerField()
    interaction_created_at = IntegerField()
    kind = ChoiceField(JUDGED_KINDS)
    learning_id = text()
    is_relevant = BooleanField(allow_null=True)
    relevance_reason = text()
    impact = ChoiceField(Impact.values, allow_null=True)
    impact_reason = text()
    diagnosis = PlaybookDiagnosisSerializer(allow_null=True)
    evaluated_playbook_digest = text(null=True)
    diagnosis_evidence_complete = BooleanField()
    created_at = IntegerField()


class GetRetrievedLearningEvaluationResultsResponseSerializer(Serializer):
    success = BooleanField()
    results = RetrievedLearningEvaluationResultSerializer(many=True)
    msg = text()


class ReportResultsResponseSerializer(Serializer):
    success = BooleanField()
    stored = IntegerField(help_text="Sessions whose outcome is new or different.")
    result_ids = ListField(child=IntegerField(), help_text="In the order of the request.")


class RuleLiftSerializer(Serializer):
    rule_id = text()
    kind = text()
    title = text()
    n_with = IntegerField()
    lift_pp = FloatField()
    lift_low_pp = FloatField()
    lift_high_pp = FloatField()
    is_clear = BooleanField(help_text="Unlikely to be chance, allowing for the number of rules examined.")


class RulesResponseSerializer(Serializer):
    rules = RuleLiftSerializer(many=True)


class ShadowComparisonOutputSerializer(Serializer):
    better_request = ChoiceField(["1", "2", "tie"])
    is_significantly_better = BooleanField()
    comparison_reason = text(null=True)


class ShadowComparisonVerdictSerializer(Serializer):
    verdict_id = IntegerField()
    interaction_id = text()
    session_id = text()
    agent_version = text()
    reflexio_is_request_1 = BooleanField(help_text="The judge saw the served reply first.")
    output = ShadowComparisonOutputSerializer()
    judge_prompt_version = text()
    created_at = DateTimeField(help_text="The time of the reply.")


class GetRecentShadowComparisonsResponseSerializer(Serializer):
    verdicts = ShadowComparisonVerdictSerializer(many=True)


class RegenerateStartResponseSerializer(Serializer):
    job_id = text()
    total = IntegerField(help_text="Sessions in the window, before sampling.")


class RegenerateFailureSerializer(Serializer):
    session_id = text()
    reason = text()


class RegenerateStatusResponseSerializer(Serializer):
    job_id = text()
    status = ChoiceField(RegenerateJob.Status.values)
    total = IntegerField()
    completed = IntegerField()
    failed = IntegerField()
    failures = RegenerateFailureSerializer(many=True)
    started_at = FloatField()
    finished_at = FloatField(allow_null=True)
    total_candidates = IntegerField()
    sampled_count = IntegerField(help_text="The job is done when completed and failed add up to this.")
    concurrency_limit = IntegerField()
    waiting_for = text(null=True, help_text="over_budget or rate_limited, while a running job is held up.")


class RegenerateCancelResponseSerializer(Serializer):
    status = ChoiceField(["cancelled"])


class GradeOnDemandResponseSerializer(Serializer):
    session_id = text()
    result_id = IntegerField(allow_null=True)
    cached = BooleanField()
    skipped_reason = text(
        null=True, help_text="NO_REQUESTS, NO_MODEL, OVER_BUDGET, INCOMPLETE, or JUDGE_ and an error."
    )
    retrieved_learning_status = ChoiceField(LearningStatus.values, allow_null=True)
    msg = text(null=True, help_text="The reason in words.")


class CostEstimateSerializer(Serializer):
    sessions = IntegerField()
    tokens = IntegerField()
    cost = FloatField(allow_null=True, help_text="Dollars; null unless the model's prices are set.")
    days = IntegerField(allow_null=True, help_text="How many daily budgets that takes; null without a budget.")


class QueuedSerializer(Serializer):
    sessions = IntegerField(help_text="How many were put back in the queue.")


class ConfigSavedSerializer(Serializer):
    success = BooleanField()
    msg = text()

"""The shape of the overview's answer."""

from rest_framework.serializers import (
    BooleanField,
    ChoiceField,
    DateField,
    DictField,
    Field,
    FloatField,
    IntegerField,
    ListField,
    Serializer,
)

from apps.evaluation.api.answers import AgentSuccessEvaluationResultSerializer, text
from apps.evaluation.ledger import State


def interval() -> ListField:
    words = "The low and high ends of the 95% interval; null with too little data."
    return ListField(child=FloatField(), min_length=2, max_length=2, allow_null=True, help_text=words)


def texts() -> ListField:
    return ListField(child=text())


class HeroBucketSerializer(Serializer):
    ts = IntegerField()
    regular_rate = FloatField()
    regular_n = IntegerField()
    regular_interval = interval()
    shadow_rate = FloatField(allow_null=True)
    shadow_n = IntegerField()
    shadow_interval = interval()
    avg_corrections = FloatField()
    escalation_rate = FloatField()
    escalation_interval = interval()


class HeroBlockSerializer(Serializer):
    state = ChoiceField(["empty", "shadow_off", "early", "full"])
    regular_success_rate_pp = FloatField()
    regular_n = IntegerField()
    regular_interval_pp = interval()
    shadow_success_rate_pp = FloatField(allow_null=True, help_text="Of the holdout sessions.")
    shadow_n = IntegerField()
    shadow_interval_pp = interval()
    delta_pp = FloatField(allow_null=True)
    delta_interval_pp = interval()
    buckets = HeroBucketSerializer(many=True)


class TileSerializer(Serializer):
    current = FloatField()
    has_baseline = BooleanField(help_text="Both periods have data. Otherwise the delta means nothing.")
    n = IntegerField()
    interval = interval()
    baseline_n = IntegerField()
    delta_interval = ListField(child=FloatField(), min_length=2, max_length=2, allow_null=True)


class CountTileSerializer(TileSerializer):
    delta = FloatField()


class RateTileSerializer(TileSerializer):
    delta_pp = FloatField()


class BehaviorTileSerializer(TileSerializer):
    current = FloatField(allow_null=True)
    delta_pp = FloatField(allow_null=True)
    eligible_sessions = IntegerField()
    excluded_system_errors = IntegerField()


class ContextTileSerializer(Serializer):
    success = RateTileSerializer()
    behavior_success = BehaviorTileSerializer()
    corrections = CountTileSerializer()
    turns = CountTileSerializer()
    escalation = RateTileSerializer()


class BraintrustTileRowSerializer(CountTileSerializer):
    scorer_name = text()


class ScoreDistributionSerializer(Serializer):
    current_bins = ListField(child=IntegerField())
    baseline_bins = ListField(child=IntegerField())
    labels = texts()


class RuleAttributionRowSerializer(Serializer):
    rule_id = text()
    kind = ChoiceField(["playbook", "profile", "user_playbook", "agent_playbook"])
    title = text()
    successes_with = IntegerField(min_value=0)
    failures_with = IntegerField(min_value=0)
    net_sessions = IntegerField()
    cited_session_ids = texts()


class PanelsSerializer(Serializer):
    context_tiles = ContextTileSerializer()
    score_distribution = ScoreDistributionSerializer()
    rule_attribution = RuleAttributionRowSerializer(many=True)
    braintrust_tiles = BraintrustTileRowSerializer(many=True)


class SourceSetEvaluationMetricsSerializer(PanelsSerializer):
    label = text()  # type: ignore[assignment]
    sources = texts()
    session_count = IntegerField()
    session_ids = texts()
    success_rate_pp = FloatField()
    success_interval_pp = interval()
    buckets = HeroBucketSerializer(many=True)


class SessionIdentitySerializer(Serializer):
    user_id = text()
    session_id = text()


class SourceSessionsSerializer(Serializer):
    source = text()  # type: ignore[assignment]
    session_ids = texts()
    sessions = SessionIdentitySerializer(many=True)


class SourceSetComparisonSerializer(Serializer):
    available_sources = texts()
    source_sessions = SourceSessionsSerializer(many=True)
    sets = SourceSetEvaluationMetricsSerializer(many=True)
    unmatched_session_count = IntegerField()


class ContestSerializer(Serializer):
    n = IntegerField(min_value=0)
    wins = IntegerField(min_value=0)
    losses = IntegerField(min_value=0)
    ties = IntegerField(min_value=0)


class ShadowWinRateTrendPointSerializer(ContestSerializer):
    date = DateField()


class ShadowWinRateTrendWindowTotalSerializer(ContestSerializer):
    win_rate = FloatField()
    win_interval = interval()
    net_win = FloatField()


class ShadowWinRateTrendSerializer(Serializer):
    daily = ShadowWinRateTrendPointSerializer(many=True)
    window_total = ShadowWinRateTrendWindowTotalSerializer()
    judge_prompt_version = text()
    waiting = IntegerField(min_value=0, help_text="Comparisons that the judge has yet to make.")
    failed = IntegerField(min_value=0, help_text="Comparisons on which it gave up. They are in no other count.")


class CoverageSerializer(Serializer):
    """The window's sessions by their state in the ledger. The states add up to `total`."""

    def get_fields(self) -> dict[str, Field]:
        return {
            **{name: IntegerField(min_value=0) for name in ("total", *State.values)},
            "stale": IntegerField(min_value=0, help_text="Not judged as they stand, but counted by an older verdict."),
            "errors": DictField(child=IntegerField(), help_text="The judge errors by code."),
        }


class JudgeVersionShareSerializer(Serializer):
    number = IntegerField()
    model = text()
    n = IntegerField()


class GetEvaluationOverviewResponseSerializer(PanelsSerializer):
    hero = HeroBlockSerializer()
    shadow_win_rate_trend = ShadowWinRateTrendSerializer()
    recent_results = AgentSuccessEvaluationResultSerializer(many=True)
    source_set_comparison = SourceSetComparisonSerializer()
    coverage = CoverageSerializer()
    judge_versions = JudgeVersionShareSerializer(many=True, help_text="More than one means that verdicts are mixed.")

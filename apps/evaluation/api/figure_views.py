"""The routes that read verdicts and figures, and the one that reports outcomes."""

import math
import time
from typing import Any

from rest_framework.request import Request
from rest_framework.response import Response

from apps.conversations.models import Session
from apps.core.serializers import validated
from apps.core.times import DAY
from apps.core.wire import WireView
from apps.evaluation.api import answers, requests
from apps.evaluation.api.base import documented
from apps.evaluation.api.overview import PERCENT, overview_answer
from apps.evaluation.api.overview_schema import GetEvaluationOverviewResponseSerializer
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.shadows import comparisons
from apps.evaluation.models import LearningVerdict
from apps.evaluation.outcomes.reported import report_outcomes
from apps.evaluation.outcomes.results import comparison_results, learning_results, session_results
from apps.projects.api import project_of, takes_limited_keys

RECENT_COMPARISON_DAYS = 30
MAX_RECENT_COMPARISONS = 100


class OverviewView(WireView):
    body = requests.GetEvaluationOverviewRequestSerializer

    @documented("get_evaluation_overview", GetEvaluationOverviewResponseSerializer, body=body)
    def post(self, request: Request) -> Response:
        """The dashboard's figures for a window."""
        return Response(overview_answer(project_of(request), **validated(self.body, request.data)))


class RulesView(WireView):
    query = requests.RulesQuerySerializer

    @documented("get_rules", answers.RulesResponseSerializer, query=query)
    def get(self, request: Request) -> Response:
        """Success with each rule against without, within the same day, source and version. Best first."""
        asked = validated(self.query, request.query_params.dict())
        rules = [
            {
                "rule_id": rule.learning_id,
                "kind": rule.kind,
                "title": rule.title,
                "n_with": rule.success_with.n,
                "lift_pp": lift.value * PERCENT,
                "lift_low_pp": lift.low * PERCENT,
                "lift_high_pp": lift.high * PERCENT,
                "is_clear": lift.is_clear,
            }
            for rule in Overview(Scope(project_of(request), asked["from_ts"], asked["to_ts"] + 1)).rules
            if (lift := rule.lift) and lift.low is not None and lift.high is not None
        ]
        return Response({"rules": rules})


class ReportResultsView(WireView):
    body = requests.ReportResultsRequestSerializer

    @documented("report_results", answers.ReportResultsResponseSerializer, body=body)
    @takes_limited_keys
    def post(self, request: Request) -> Response:
        """Report outcomes that you already know, for stored sessions. They stand in for the judge's verdicts."""
        reported = report_outcomes(project_of(request).pk, validated(self.body, request.data)["results"])
        return Response({"success": True, "stored": reported.changed, "result_ids": reported.result_ids})


class SuccessResultsView(WireView):
    body = requests.GetAgentSuccessEvaluationResultsRequestSerializer

    @documented("get_success_results", answers.GetAgentSuccessEvaluationResultsResponseSerializer, body=body)
    def post(self, request: Request) -> Response:
        """The verdict that counts for each session, newest session first."""
        asked = validated(self.body, request.data)
        scope = _scope(request, asked)
        sessions = scope.find()
        if version := asked.get("agent_version"):
            sessions = sessions.filter(outcome__agent_version=version)
        pinned = scope.settings.shadow_prompt_version
        found = list(session_results(sessions, shadow_prompt_version=pinned, limit=min(asked["limit"], 2**62)).values())
        return Response({"success": True, "agent_success_evaluation_results": found, "msg": _found(found)})


class LearningResultsView(WireView):
    body = requests.GetRetrievedLearningEvaluationResultsRequestSerializer

    @documented("get_learning_results", answers.GetRetrievedLearningEvaluationResultsResponseSerializer, body=body)
    def post(self, request: Request) -> Response:
        """The latest verdict on each learning in each response."""
        asked = validated(self.body, request.data)
        scope = _scope(request, asked)
        verdicts = LearningVerdict.objects.filter(period := scope.period("message_at"), project=scope.project)
        if session_id := asked.get("session_id"):
            verdicts = verdicts.filter(
                session__in=Session.objects.filter(project=scope.project).identified_by(session_id=session_id)
            )
        if user_id := asked.get("user_id"):
            verdicts = verdicts.filter(session__user_id=user_id)
        order = ("-message_at", "-message_id", "-id") if period else ("-session_at", "-id")
        found = learning_results(verdicts.order_by(*order)[: asked["limit"]])
        return Response({"success": True, "results": found, "msg": _found(found)})


class RecentComparisonsView(WireView):
    query = requests.RecentComparisonsQuerySerializer

    @documented("get_recent_shadow_comparisons", answers.GetRecentShadowComparisonsResponseSerializer, query=query)
    def get(self, request: Request) -> Response:
        """Comparisons of the last 30 days' replies with their shadows, under the pinned prompt version."""
        limit = min(max(validated(self.query, request.query_params.dict())["limit"], 1), MAX_RECENT_COMPARISONS)
        recent = comparisons(Scope(project_of(request), start=time.time() - RECENT_COMPARISON_DAYS * DAY))
        return Response({"verdicts": comparison_results(recent.select_related("session")[:limit])})


def _scope(request: Request, asked: dict[str, Any]) -> Scope:
    """Results show their times in whole seconds, and both bounds include the second that they fall in."""
    start, end = (math.floor(asked[name].timestamp()) if name in asked else None for name in ("start_time", "end_time"))
    return Scope(project_of(request), start, None if end is None else end + 1)


def _found(results: list[Any]) -> str:
    return f"Found {len(results)} evaluation result{'' if len(results) == 1 else 's'}."

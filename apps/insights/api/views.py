from dataclasses import replace
from typing import Any

from drf_spectacular.utils import extend_schema
from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.core.serializers import validated
from apps.core.times import DAY, to_datetime
from apps.insights.api import answers
from apps.insights.api.queries import ComparisonQuery, DaysQuery, compared_scopes, days_scope
from apps.insights.moved.comparison import Comparison, compare
from apps.insights.rows import rows_of
from apps.insights.themes.figures import FailureGroups, Group, earliest
from apps.insights.themes.grouping import last_error, start_over
from apps.projects.api import project_of
from apps.projects.routes import Error


def _documented(operation: str, summary: str, responses: dict[Any, Any], *queries: Any) -> Any:
    return extend_schema(
        operation_id=operation,
        summary=summary,
        tags=["Insights"],
        request=None,
        parameters=list(queries),
        responses=responses | {"4XX": Error},
    )


class WhatMovedView(APIView):
    @_documented(
        "what_moved",
        "A change in success, split into traffic mix, agent and judge",
        {200: answers.WhatMovedSerializer},
        ComparisonQuery,
    )
    def get(self, request: Request) -> Response:
        return Response(answers.WhatMovedSerializer(_comparison(request)).data)


class JudgeSampleView(APIView):
    @_documented(
        "judge_sample",
        "Judge a sample again, to measure the judge's part of a change",
        {202: answers.JudgeSampleSerializer},
        ComparisonQuery,
    )
    def post(self, request: Request) -> Response:
        return Response(answers.JudgeSampleSerializer(_comparison(request).judge_sample()).data, 202)


class ThemesView(APIView):
    @_documented("list_themes", "Failures by theme, or else by type", {200: answers.ThemesSerializer}, DaysQuery)
    def get(self, request: Request) -> Response:
        scope = days_scope(project_of(request), validated(DaysQuery, request.query_params))
        groups = FailureGroups(scope, rows_of(replace(scope, start=earliest(scope))))
        answer = {
            "grouped_by": "theme" if groups.by_theme else "failure_type",
            "failures": groups.failures,
            "grouped": groups.grouped,
            "error": last_error(scope.project.pk),
            "themes": [_theme(group) for group in groups.largest()],
        }
        return Response(answers.ThemesSerializer(answer).data)


class StartOverView(APIView):
    @_documented("start_themes_over", "Forget the themes, and group the failures afresh", {202: None})
    def post(self, request: Request) -> Response:
        start_over(project_of(request).pk)
        return Response(status=202)


def _comparison(request: Request) -> Comparison:
    return compare(*compared_scopes(project_of(request), validated(ComparisonQuery, request.query_params)))


def _theme(group: Group) -> dict[str, Any]:
    return {
        "theme": group.theme and group.theme.pk,
        "failure_type": group.failure_type,
        "name": group.theme.name if group.theme else group.failure_type,
        "description": group.theme.description if group.theme else "",
        "count": group.count,
        "percent_of_failures": group.share,
        "last_week": group.week.current,
        "week_before": group.week.baseline,
        "change": group.week.change,
        "days": [{"day": to_datetime(day * DAY).date(), **asdict(rate)} for day, rate in group.days.items()],
        "examples": group.examples,
    }

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.conversations.models import Session
from apps.core.serializers import validated
from apps.evaluation.configuration import settings_of
from apps.evaluation.ledger import Ledger
from apps.evaluation.outcomes.results import session_results
from apps.evaluation.sessions import answers
from apps.evaluation.sessions.filters import PositionField, StrictSessionFilters
from apps.evaluation.sessions.listing import SessionList, described, get_session
from apps.evaluation.sessions.transcript import Transcript, verdicts_of
from apps.projects.api import project_of
from apps.projects.models import Project
from apps.projects.routes import Error

MESSAGES_PER_QUERY = 5_000


class SessionQuery(StrictSessionFilters):
    cursor = PositionField(required=False, help_text="A page's `next_cursor`.")
    limit = serializers.IntegerField(min_value=1, max_value=500, default=50)


class SessionsView(APIView):
    @extend_schema(
        operation_id="list_sessions",
        summary="List and search sessions, newest first",
        tags=["Sessions"],
        parameters=[SessionQuery],
        responses={200: answers.SessionPageSerializer, "4XX": Error},
    )
    def get(self, request: Request) -> Response:
        project, query = project_of(request), validated(SessionQuery, request.query_params)
        sessions = SessionList(project, query)
        found = sessions.positions(query["limit"] + 1, beyond=query.get("cursor"))
        page = found[: query["limit"]]
        return Response(
            {
                "results": _summaries(project, described([position.pk for position in page])),
                "next_cursor": str(page[-1]) if len(found) > len(page) else None,
                "search_is_behind": bool(sessions.search and sessions.search.is_behind),
            }
        )


class SessionView(APIView):
    @extend_schema(
        operation_id="get_session",
        summary="One session, with its messages, tool calls and verdicts",
        tags=["Sessions"],
        responses={200: answers.SessionDetailSerializer, "4XX": Error},
    )
    def get(self, request: Request, id: int) -> Response:
        session = get_session(project := project_of(request), id)
        transcript = Transcript(session)
        parts = (transcript.ids[n : n + MESSAGES_PER_QUERY] for n in range(0, len(transcript.ids), MESSAGES_PER_QUERY))
        lines = [line for ids in parts for line in transcript.lines(ids)]
        return Response(
            {
                **_summaries(project, [session])[0],
                "messages": answers.SessionMessageSerializer(lines, many=True).data,
                "verdicts": answers.SessionVerdictSerializer(verdicts_of(session), many=True).data,
            }
        )


def _summaries(project: Project, sessions: list[Session]) -> list[dict[str, Any]]:
    ledger, version = Ledger(project.pk), settings_of(project.pk).shadow_prompt_version
    verdicts = session_results(Session.objects.filter(pk__in=[s.pk for s in sessions]), shadow_prompt_version=version)
    same_name = ("session_id", "user_id", "last_message_at", "source", "agent_version", "message_count", "user_turns")
    return [
        {
            "id": session.pk,
            **{name: getattr(session, name) for name in (*same_name, "opening")},
            "created_at": session.dated_at,
            "state": ledger.state_of(session).value,
            "verdict": verdicts.get(session.pk),
        }
        for session in sessions
    ]

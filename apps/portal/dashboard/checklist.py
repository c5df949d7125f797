"""How far a project is from its first verdict."""

from dataclasses import dataclass

from django.http import HttpRequest

from apps.imports.models import Source, SourceState
from apps.llm.services import model_for
from apps.projects.models import Project
from apps.streams.models import State


@dataclass
class Checklist:
    has_draft: bool
    is_connected: bool
    has_sessions: bool
    has_held_records: bool
    model: str


def checklist(project: Project) -> Checklist:
    sources = Source.objects.filter(stream__project=project)
    states = set(sources.values_list("state", flat=True))
    has_sessions, model = project.sessions.exists(), model_for(project)
    return Checklist(
        has_draft=SourceState.DRAFT in states,
        is_connected=has_sessions or bool(states - {SourceState.DRAFT}),
        has_sessions=has_sessions,
        has_held_records=not has_sessions and sources.filter(stream__records__state=State.HELD).exists(),
        model=model.name if model else "",
    )


def report_command(request: HttpRequest) -> str:
    return (
        f"curl {request.build_absolute_uri('/api/evaluations/results')} \\\n"
        '  -H "Authorization: Bearer $TURNLIGHT_API_KEY" -H "Content-Type: application/json" \\\n'
        """  -d '{"results": [{"user_id": "USER", "session_id": "SESSION", "is_success": true}]}'"""
    )

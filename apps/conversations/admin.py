"""Sessions themselves are registered by `evaluation`, which has their action."""

from typing import Any

from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest

from apps.conversations.models import (
    DirtyDay,
    Gate,
    Learning,
    Message,
    RemovalEpoch,
    Score,
    Session,
    SessionLearning,
    Tombstone,
    Turn,
)
from apps.core.admin_base import LargeTableAdmin
from apps.core.hashing import hash64
from apps.projects.admin import ProjectRowAdmin
from apps.projects.models import Project


def in_any_project() -> Q:
    """Rules nothing out, and lets a look-up use an index that starts with the project."""
    return Q(project__in=list(Project.objects.values_list("pk", flat=True)))


class SessionRowAdmin(LargeTableAdmin):
    """For a table that grows with the sessions."""

    search_help_text = "A whole session id, or the row's own id."

    def get_ordering(self, request: HttpRequest) -> Any:
        """The order in which an index has a project's sessions. In any other, all of them would be read and sorted."""
        for path in ("session__", *([""] if self.model is Session else [])):
            if f"{path}project__id__exact" in request.GET:
                return (f"-{path}dated_at", "-pk")
        return super().get_ordering(request)

    def matching(self, term: str) -> Q:
        named = Session.objects.filter(in_any_project()).identified_by(session_id=term)
        return super().matching(term) | self.of_sessions(list(named.values_list("pk", flat=True)))

    def of_sessions(self, ids: list[int]) -> Q:
        return Q(session__in=ids)


@admin.register(Turn)
class TurnAdmin(SessionRowAdmin):
    columns = ("origin", "session", "project", "created_at", "source", "agent_version", "size")
    list_filter = ("session__project", "holdout", "evaluation_only")
    search_help_text = "A whole session id, request id or record id, or the row's own id."

    def matching(self, term: str) -> Q:
        named = Turn.objects.filter(in_any_project(), origin_hash=hash64(term))
        return super().matching(term) | Q(pk__in=list(named.values_list("pk", flat=True)))


@admin.register(Message)
class MessageAdmin(SessionRowAdmin):
    columns = ("id", "session", "role", "content", "created_at")
    list_filter = ("session__project", "shadow_is_new")


@admin.register(Learning)
class LearningAdmin(ProjectRowAdmin):
    columns = ("learning_id", "kind", "title", "project")
    search_fields = ("learning_id", "title", "text")
    list_filter = ("project", ("text", admin.EmptyFieldListFilter))


@admin.register(SessionLearning)
class SessionLearningAdmin(SessionRowAdmin):
    columns = ("id", "session", "learning", "cited")
    list_filter = ("session__project", "cited")


@admin.register(Score)
class ScoreAdmin(SessionRowAdmin):
    columns = ("name", "value", "turn")
    list_filter = ("turn__project",)

    def of_sessions(self, ids: list[int]) -> Q:
        return Q(turn__in=Turn.objects.filter(session__in=ids))


@admin.register(DirtyDay)
class DirtyDayAdmin(ProjectRowAdmin):
    columns = ("day", "project", "marked_at")


@admin.register(RemovalEpoch)
class RemovalEpochAdmin(ProjectRowAdmin):
    columns = ("project", "epoch")


@admin.register(Gate)
class GateAdmin(ProjectRowAdmin):
    columns = ("project", "retention_days")


@admin.register(Tombstone)
class TombstoneAdmin(ProjectRowAdmin):
    columns = ("id", "project")

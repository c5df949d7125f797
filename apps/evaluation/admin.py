from django.contrib import admin, messages
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.urls import reverse

from apps.conversations.admin import SessionRowAdmin, in_any_project
from apps.conversations.models import Session
from apps.core.admin_base import looked_up
from apps.core.hashing import hash64
from apps.evaluation import models
from apps.evaluation.judging.history import retry_errors
from apps.evaluation.judging.jobs import cancel_job
from apps.projects.admin import ProjectRowAdmin
from apps.projects.models import Project

HAS_ERROR = ("error_code", admin.EmptyFieldListFilter)


class RetryingAdmin(SessionRowAdmin):
    actions = ("retry_judge_errors",)
    session_column = "session"

    @admin.action(description="Retry judge errors of the selected sessions", permissions=["operate"])
    def retry_judge_errors(self, request: HttpRequest, rows: QuerySet) -> None:
        sessions = Session.objects.filter(pk__in=rows.values(self.session_column))
        projects = Project.objects.filter(pk__in=rows.values("project")).values_list("pk", flat=True)
        queued = sum(retry_errors(project_id, sessions) for project_id in projects)
        self.message_user(request, f"Sessions queued for a verdict again: {queued}.", messages.SUCCESS)


@admin.register(Session)
class SessionAdmin(RetryingAdmin):
    columns = ("session_id", "user_id", "project", "dated_at", "source", "agent_version", "message_count", "judging")
    list_filter = ("project", "judging", "hold", "has_outcome", "reported", "holdout")
    search_help_text = "A whole session id or user id, or the row's own id. The portal searches the messages."
    session_column = "pk"

    def matching(self, term: str) -> Q:
        of_user = Session.objects.filter(in_any_project(), user_hash=hash64(term))
        return super().matching(term) | looked_up(of_user)

    def of_sessions(self, ids: list[int]) -> Q:
        return Q(pk__in=ids)

    def get_view_on_site_url(self, obj: Session | None = None) -> str | None:
        return reverse("session", args=[obj.project.slug, obj.pk]) if obj else None


@admin.register(models.Assessment)
class AssessmentAdmin(RetryingAdmin):
    columns = ("session", "project", "learning_status", "attempts", "retry_at", "error_code", "error_message")
    list_filter = ("project", HAS_ERROR, "learning_status", "follow_up")


@admin.register(models.ShadowComparison)
class ShadowComparisonAdmin(RetryingAdmin):
    columns = ("id", "session", "lean", "reason", "prompt_version", "message_at", "error_code")
    list_filter = ("project", "lean", "pending", HAS_ERROR)


@admin.register(models.Verdict)
class VerdictAdmin(SessionRowAdmin):
    columns = ("id", "session", "is_success", "failure_kind", "origin", "judge", "created_at")
    list_filter = ("session__project", "is_success", "origin", "is_escalated")


@admin.register(models.LearningVerdict)
class LearningVerdictAdmin(SessionRowAdmin):
    columns = ("id", "session", "learning", "is_relevant", "impact", "diagnosis", "message_at")
    list_filter = ("project", "is_relevant", "impact", "diagnosis")


@admin.register(models.JudgeCall)
class JudgeCallAdmin(SessionRowAdmin):
    columns = ("id", "session", "judge", "model", "input_tokens", "output_tokens", "created_at")
    list_filter = ("session__project", "tokens_estimated")


@admin.register(models.RegenerateJob)
class RegenerateJobAdmin(ProjectRowAdmin):
    columns = ("id", "project", "status", "sampled_count", "started_at", "finished_at")
    search_fields = ("id", "project__name")
    list_filter = ("project", "status")
    ordering = ("-started_at",)
    actions = ("cancel",)

    @admin.action(description="Cancel the selected jobs", permissions=["operate"])
    def cancel(self, request: HttpRequest, jobs: QuerySet[models.RegenerateJob]) -> None:
        if running := jobs.filter(status=models.RegenerateJob.Status.RUNNING):
            self.operate(request, running, "Cancelled", cancel_job)
        else:
            self.message_user(request, "None of these jobs is running.", messages.WARNING)


@admin.register(models.JobItem)
class JobItemAdmin(SessionRowAdmin):
    columns = ("id", "job", "session", "state", "reason")
    list_filter = ("job__project", "state")


@admin.register(models.EvaluationSettings)
class EvaluationSettingsAdmin(ProjectRowAdmin):
    columns = ("project", "enabled", "sampling_rate", "success_definition")
    list_filter = ("project", "enabled")


@admin.register(models.JudgeVersion)
class JudgeVersionAdmin(ProjectRowAdmin):
    columns = ("number", "project", "model", "prompt_version", "created_at")
    search_fields = ("model", "success_definition", "project__name")


@admin.register(models.Pause)
class PauseAdmin(ProjectRowAdmin):
    columns = ("project", "until", "budget")


@admin.register(models.Rollup)
class RollupAdmin(ProjectRowAdmin):
    columns = ("day", "project")

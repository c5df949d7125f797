"""Judging sessions again: a sample of some dates, or those on which the judge failed."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from apps.core.errors import Conflict
from apps.core.times import DAY
from apps.evaluation.judging.estimates import estimate_history, estimate_job
from apps.evaluation.judging.history import retry_errors
from apps.evaluation.judging.jobs import cancel_job, draw_sample, find_job, progress_of, running_job, start_job
from apps.evaluation.models import RegenerateJob
from apps.evaluation.sessions.filters import midnight
from apps.llm.services import model_for
from apps.portal.dashboard.ledger import standstill
from apps.portal.dashboard.selection import Selection, label_of
from apps.portal.fragments import render_page, wants_fragment
from apps.projects.access import needs, project_page
from apps.projects.models import Project, Role

EARLIER_JOBS = 10


@require_http_methods(["GET", "HEAD", "POST"])
@project_page
@needs(Role.EDITOR)
def regenerate(request: HttpRequest, project: Project) -> HttpResponse:
    view, model = Selection.read(project, request.GET), model_for(project)
    window = {"from_ts": midnight(view.first), "to_ts": midnight(view.last) + DAY - 1}
    sample = draw_sample(project.pk, **window, keep_to_sampling=True)
    if request.method == "POST" and model and not view.ignored:
        try:
            return redirect("regenerate-job", project.slug, start_job(project.pk, **window, sample=sample).pk)
        except Conflict:
            messages.warning(request, "A job is already running. Wait for it, or cancel it.")
    running = running_job(project.pk)
    context: dict[str, Any] = {
        "view": view,
        "model": model and model.name,
        "estimate": estimate_job(project.pk, sample),
        "candidates": sample.candidates,
        "running": running,
    }
    if not wants_fragment(request):
        context["history"] = estimate_history(project.pk)
        context["jobs"] = [(each, _dates(each)) for each in project.regenerate_jobs.all()[:EARLIER_JOBS]]
    page = "portal/regenerate/page.html"
    return render_page(request, page, context, fragment=f"{page}#estimate")


@require_safe
@project_page
def job(request: HttpRequest, project: Project, job_id: UUID) -> HttpResponse:
    found = find_job(project.pk, str(job_id))
    progress = progress_of(found)
    context: dict[str, Any] = {
        "job": found,
        "dates": _dates(found),
        "progress": progress,
        "done": progress.completed + progress.failed,
        "standstill": standstill(project) if found.status == RegenerateJob.Status.RUNNING else "",
    }
    page = "portal/regenerate/job.html"
    return render_page(request, page, context, fragment=f"{page}#progress")


@require_POST
@project_page
def cancel(request: HttpRequest, project: Project, job_id: UUID) -> HttpResponse:
    cancel_job(find_job(project.pk, str(job_id)))
    return redirect("regenerate-job", project.slug, job_id)


@require_POST
@project_page
def retry_judge_errors(request: HttpRequest, project: Project) -> HttpResponse:
    view = Selection.read(project, request.GET)
    queued = retry_errors(project.pk, view.scope.find())
    messages.success(request, f"{queued:,} session{pluralize(queued)} will be judged again.")
    return redirect(reverse("dashboard", args=[project.slug]) + view.url().removesuffix("?"))


def _dates(job: RegenerateJob) -> str:
    return label_of(job.from_ts, job.to_ts + 1)

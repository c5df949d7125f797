from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from apps.core.errors import Conflict
from apps.evaluation.judging.jobs import running_job
from apps.insights.themes.backlog import MOST_PER_DAY
from apps.insights.themes.grouping import MIN_FAILURES, grouped_projects, last_error, start_over
from apps.portal.dashboard.pages import render_figures
from apps.portal.dashboard.selection import Selection
from apps.portal.insights.moved import describe, read_comparison
from apps.portal.insights.themes import failure_groups, theme_rows
from apps.projects.access import project_page
from apps.projects.models import Project


@require_http_methods(["GET", "HEAD", "POST"])
@project_page
def what_moved(request: HttpRequest, project: Project) -> HttpResponse:
    comparison, problem = read_comparison(project, request.GET)
    if request.method == "POST":
        try:
            if not problem:
                comparison.judge_sample()
        except Conflict as refusal:
            messages.warning(request, refusal.message)
        return redirect(request.get_full_path())
    context = describe(comparison) | {"problem": problem, "job": running_job(project.pk)}
    return render(request, "insights/moved.html", context)


@require_http_methods(["GET", "HEAD", "POST"])
@project_page
def themes(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "POST":
        try:
            start_over(project.pk)
            messages.success(request, "The failures will be grouped afresh.")
        except Conflict as refusal:
            messages.warning(request, refusal.message)
        return redirect(request.get_full_path())
    view = Selection.read(project, request.GET)
    groups = failure_groups(view)
    context = {
        "groups": groups,
        "rows": theme_rows(view, groups),
        "is_grouping": grouped_projects().filter(pk=project.pk).exists(),
        "error": last_error(project.pk),
        "fewest": MIN_FAILURES,
        "most_per_day": MOST_PER_DAY,
    }
    return render_figures(request, "insights/themes.html", view, context)

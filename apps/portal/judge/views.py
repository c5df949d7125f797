from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

from apps.conversations.models import Judging, Session
from apps.core.errors import Conflict
from apps.evaluation.judging.estimates import estimate_history
from apps.evaluation.judging.history import judge_history_again, retry_errors
from apps.evaluation.judging.trial import try_rubric
from apps.evaluation.models import JudgeVersion
from apps.llm.budget import spent_today
from apps.llm.errors import ModelError, OverBudget
from apps.llm.probe import probe
from apps.llm.services import has_default_model
from apps.llm.usage import recent_usage
from apps.portal.fragments import render_page, wants_fragment
from apps.portal.judge.draft import Draft, save_draft
from apps.projects.access import project_page
from apps.projects.models import Project


@sensitive_post_parameters("new_key")
@require_http_methods(["GET", "POST"])
@project_page
def judge_settings(request: HttpRequest, project: Project) -> HttpResponse:
    if request.method == "GET":
        return _page(request, Draft(project))
    if "test" in request.POST:
        return _test(request, Draft(project, request.POST))
    try:
        draft = save_draft(project, request.POST)
    except Conflict as error:
        return _page(request, Draft(project, request.POST), status=409, problem=error.message)
    if not draft.is_valid():
        return _page(request, draft, status=422)
    messages.success(request, "Saved. This starts a new judge version." if draft.changes_version else "Saved.")
    back = redirect("judge-settings", project.slug)
    return HttpResponseClientRedirect(back.url) if wants_fragment(request) else back


@require_POST
@project_page
def consequences(request: HttpRequest, project: Project) -> HttpResponse:
    draft = Draft(project, request.POST)
    # Reads what has been typed so far. The key is not sent, so the draft need not be valid.
    draft.is_valid()
    return render(request, "judge/_consequences.html", {"draft": draft})


@require_POST
@project_page
def judge_again(request: HttpRequest, project: Project) -> HttpResponse:
    return _queued(request, project, judge_history_again(project.pk))


@require_POST
@project_page
def retry(request: HttpRequest, project: Project) -> HttpResponse:
    return _queued(request, project, retry_errors(project.pk))


def _queued(request: HttpRequest, project: Project, count: int) -> HttpResponse:
    messages.success(request, f"{count:,} session{pluralize(count)} will be judged again.")
    return redirect("judge-settings", project.slug)


def _test(request: HttpRequest, draft: Draft) -> HttpResponse:
    if not draft.is_valid():
        return _page(request, draft, status=422)
    if not draft.model:
        draft.model_form.add_error("address", "Give the server's address to test it.")
        return _page(request, draft, status=422)
    try:
        tested = draft.model = probe(draft.model, draft.project)
    except (ModelError, OverBudget) as error:
        return _page(request, draft, test_error=error)
    return _page(request, draft, tested=tested, trials=try_rubric(draft.bench(tested)))


def _page(request: HttpRequest, draft: Draft, *, status: int = 200, **context: Any) -> HttpResponse:
    project, model = draft.project, draft.saved_model
    context |= {
        "draft": draft,
        "model": model,
        "has_default": has_default_model(),
        "used_today": spent_today(project.pk),
        "history": estimate_history(project.pk),
        "errors": Session.objects.filter(project=project, judging=Judging.FAILED, reported=False).count(),
        "versions": JudgeVersion.objects.filter(project=project).order_by("-number")[:10],
        "usage": recent_usage(project),
        "invalid": status == 422,
    }
    return render_page(request, "judge/settings.html", context, fragment="judge/settings.html#judge", status=status)

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_safe

from apps.core.errors import InvalidInput, TurnlightError
from apps.core.ids import row_id
from apps.portal.dashboard.breakdowns import opening_of
from apps.portal.dashboard.pages import page_of, render_figures
from apps.portal.dashboard.selection import Selection
from apps.portal.fragments import render_page, wants_fragment
from apps.portal.review.wording import Correction
from apps.projects.access import needs, project_page
from apps.projects.models import Project, Role
from apps.reviews.models import Answer
from apps.reviews.pools import Pool
from apps.reviews.queue import answer_label, blind_lines, next_label, recent_answers, undo_label

GOAL = 30
LEFT_OUT = {
    "skipped": "skipped",
    "session_changed": "on sessions that have changed since",
    "no_verdict": "on sessions without a verdict",
    "hand_picked": "hand-picked",
}


@require_safe
@project_page
def review(request: HttpRequest, project: Project) -> HttpResponse:
    view = Selection.read(project, request.GET)
    correction = Correction.of(view)
    disagreements = correction.findings.disagreements.select_related("session__outcome")
    context = {
        "correction": correction,
        "findings": correction.findings,
        "left_out": [(n, LEFT_OUT[reason]) for reason, n in correction.findings.left_out.items() if n],
        "page": page_of(request, disagreements.annotate(opening=opening_of("session"))),
    }
    return render_figures(request, "review/page.html", view, context)


@never_cache
@require_http_methods(["GET", "POST"])
@project_page
@needs(Role.EDITOR)
def queue(request: HttpRequest, project: Project) -> HttpResponse:
    """An answer is met with the next session. The rate stays off this page: its moves would give verdicts away."""
    view, reviewer = Selection.read(project, request.GET), request.user.get_username()
    context: dict[str, Any] = {"view": view, "goal": GOAL}
    if request.method == "POST":
        try:
            _act(request, project, reviewer)
        except TurnlightError as refusal:
            context["problem"] = refusal.message
        if not wants_fragment(request):
            if "problem" in context:
                messages.warning(request, context["problem"])
            return redirect(request.get_full_path())
    pool = Pool(view.scope)
    label, answers = next_label(pool, reviewer=reviewer), recent_answers(pool, reviewer=reviewer)
    context |= {
        "label": label,
        "lines": blind_lines(label),
        "last": answers.first(),
        "done": answers.decided().count(),
        "pool": pool,
    }
    return render_page(request, "review/queue.html", context, fragment="review/queue.html#turn")


def _act(request: HttpRequest, project: Project, reviewer: str) -> None:
    if "undo" in request.POST:
        undo_label(project, row_id(request.POST["undo"]), reviewer=reviewer)
    elif (answer := request.POST.get("answer", "")) in Answer.values:
        answer_label(project, row_id(request.POST.get("label", "")), reviewer=reviewer, answer=answer)
    else:
        raise InvalidInput("Choose success, failure or skip.")

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from apps.evaluation.judging.jobs import running_job
from apps.evaluation.ledger import State, unfinished_assessments
from apps.evaluation.models import Origin
from apps.portal.dashboard import breakdowns, ledger, trends
from apps.portal.dashboard.answer import answer, judged_alike
from apps.portal.dashboard.checklist import checklist, report_command
from apps.portal.dashboard.metrics import METRICS, SUCCESS, Reading, difference
from apps.portal.dashboard.pages import page_of, render_figures
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.sets import compare_sets
from apps.portal.dashboard.shadows import RESULTS, TOP_DISAGREEMENTS, compared, shadow_panel
from apps.portal.fragments import render_page
from apps.portal.insights.moved import weeks_query
from apps.portal.insights.themes import top_themes
from apps.portal.review.wording import Correction
from apps.projects.access import project_page
from apps.projects.models import Project


@require_safe
@project_page
def dashboard(request: HttpRequest, project: Project) -> HttpResponse:
    view = Selection.read(project, request.GET)
    overview = view.overview
    states = overview.coverage.states
    context: dict[str, Any] = {
        "ledger": ledger.entries(view),
        "origins": [(Origin(origin).label, n) for origin, n in overview.figures.origins.items()],
        "unfinished": view.scope.find(unfinished=True).count() if unfinished_assessments(project.pk).exists() else 0,
        "unjudged": overview.coverage.total - states[State.JUDGED],
        "recent": breakdowns.newest(view.scope.find(verdict="any" if overview.figures.n else None)),
        "job": running_job(project.pk),
        "judges": ledger.judge_change(view),
        "correction": Correction.of(view),
        "shadow": shadow_panel(view),
        "scorers": breakdowns.scorers(view),
        "standstill": ledger.standstill(project) if states[State.WAITING] or states[State.OVER_BUDGET] else "",
        "is_working": bool(states[State.WAITING] or states[State.ACTIVE]),
    }
    if overview.state != "empty":
        context |= _figures(view)
    elif not project.sessions.filter(has_outcome=True).exists():
        context |= {"checklist": checklist(project), "report_command": report_command(request)}
    return render_figures(request, "portal/dashboard/page.html", view, context)


def _figures(view: Selection) -> dict[str, Any]:
    overview, rows = view.overview, trends.hero_rows(view)
    return {
        "answer": answer(overview),
        "hero": Reading(SUCCESS, overview.figures, view.sessions),
        "holdout": Reading(SUCCESS, overview.holdout, f"{view.sessions}&holdout=1"),
        "holdout_gap": difference(
            SUCCESS, overview.holdout_change, testable=judged_alike(overview.figures, overview.holdout)
        ),
        "tiles": trends.tiles(view, list(METRICS.values())),
        "baseline_sessions": view.sessions_of(start=overview.baseline.start, end=overview.baseline.end),
        "rows": rows,
        "trend": trends.trend_of([row.point for row in rows], view.metric),
        "failures": breakdowns.failure_types(view),
        "themes": top_themes(view),
        "what_moved": weeks_query(view),
        "histogram": breakdowns.histogram(view),
        "rules": breakdowns.rule_rows(breakdowns.telling_rules(overview.rules)),
        "versions": breakdowns.versions(view),
        "sources": breakdowns.sources(view),
        "comparison": compare_sets(view),
    }


@require_safe
@project_page
def shadow_replies(request: HttpRequest, project: Project) -> HttpResponse:
    view, result = Selection.read(project, request.GET), request.GET.get("result", "")
    result = result if result in RESULTS else "disagreements"
    page = page_of(request, compared(view, result).select_related("message", "session"), TOP_DISAGREEMENTS)
    page.object_list = page.object_list.annotate(opening=breakdowns.opening_of("session"))  # type: ignore[attr-defined]
    context = {"view": view, "results": RESULTS, "result": result, "page": page}
    template = "portal/dashboard/shadow_replies.html"
    return render_page(request, template, context, fragment=f"{template}#drawer")

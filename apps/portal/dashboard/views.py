from typing import Any

from django.db.models import Avg, Count
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from apps.evaluation.ledger import State
from apps.evaluation.models import Origin
from apps.portal.dashboard import breakdowns, ledger, trends
from apps.portal.dashboard.answer import answer
from apps.portal.dashboard.checklist import checklist, report_command
from apps.portal.dashboard.metrics import METRICS, SUCCESS, Reading, difference
from apps.portal.dashboard.pages import page_of, render_drawer, render_figures
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.sets import compare_sets
from apps.portal.dashboard.shadows import RESULTS, TOP_DISAGREEMENTS, compared, shadow_panel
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
        "unjudged": overview.coverage.total - states[State.JUDGED],
        "recent": breakdowns.newest(view.scope.find()),
        "shadow": shadow_panel(view),
        "scorers": breakdowns.scorers(view),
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
        "holdout_gap": difference(SUCCESS, overview.holdout_change),
        "tiles": trends.tiles(view, list(METRICS.values())),
        "baseline_sessions": view.sessions_of(start=overview.baseline.start, end=overview.baseline.end),
        "rows": rows,
        "trend": trends.trend_of([row.point for row in rows], view.metric),
        "failures": breakdowns.failure_types(view),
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
    context = {"title": "Shadow replies", "view": view, "results": RESULTS, "result": result, "page": page}
    return render_drawer(request, "portal/dashboard/_comparisons.html", context)


@require_safe
@project_page
def scored_sessions(request: HttpRequest, project: Project) -> HttpResponse:
    view, name = Selection.read(project, request.GET), request.GET.get("scorer", "").replace("\0", "")
    current = view.overview.current
    sessions = view.scope.find(holdout=False).filter(dated_at__gte=current.start, turns__scores__name=name)
    scores = sessions.values("pk").annotate(score=Avg("turns__scores__value"), scores=Count("*"))
    page = page_of(request, scores.order_by("score", "-pk"))
    found = breakdowns.described([row["pk"] for row in page]).in_bulk()
    rows = [(found[row["pk"]], row["score"], row["scores"]) for row in page if row["pk"] in found]
    context = {"title": name or "Scores", "view": view, "period": current, "page": page, "rows": rows}
    return render_drawer(request, "portal/dashboard/_scored.html", context)

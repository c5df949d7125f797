from django.db.models import Q
from django.db.models.functions import Left
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from apps.evaluation.figures.rules import MIN_SESSIONS
from apps.portal.dashboard.breakdowns import newest, opening_of, rule_rows
from apps.portal.dashboard.metrics import SUCCESS
from apps.portal.dashboard.pages import page_of, render_figures
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.trends import trend_of
from apps.portal.learnings import figures
from apps.projects.access import project_page
from apps.projects.models import Project

ORDERS = {"helpful": "Most helpful", "harmful": "Most harmful", "used": "Most used"}
VERDICTS_PER_PAGE = 8


@require_safe
@project_page
def learnings(request: HttpRequest, project: Project) -> HttpResponse:
    view = Selection.read(project, request.GET)
    words, order = request.GET.get("q", "").replace("\0", "").strip()[:200], request.GET.get("sort", "")
    rules = view.overview.rules
    if order == "harmful":
        rules = sorted(rules, key=lambda rule: rule.lift.value if rule.lift else 2)
    elif order == "used":
        rules = sorted(rules, key=lambda rule: -rule.success_with.n)
    matching = project.learnings.all()
    if words:
        matching = matching.filter(
            Q(title__icontains=words) | Q(text__icontains=words) | Q(learning_id__icontains=words)
        )
    ranked = {rule.pk: (place, rule) for place, rule in enumerate(rules)}
    keys = sorted(
        matching.values_list("pk", flat=True), key=lambda pk: (ranked[pk][0] if pk in ranked else len(ranked), pk)
    )
    page = page_of(request, keys, 50)
    found = project.learnings.defer("text").annotate(excerpt=Left("text", 200)).in_bulk(page.object_list)
    rows = {row.rule.pk: row for row in rule_rows([ranked[pk][1] for pk in page if pk in ranked])}
    context = {
        "page": page,
        "rows": [(found[pk], rows.get(pk)) for pk in page if pk in found],
        "words": words,
        "fewest": MIN_SESSIONS,
        "orders": ORDERS,
        "order": order if order in ORDERS else "helpful",
    }
    return render_figures(request, "portal/learnings/list.html", view, context)


@require_safe
@project_page
def learning(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    found, view = get_object_or_404(project.learnings, pk=pk), Selection.read(project, request.GET)
    finding = request.GET.get("finding", "") if request.GET.get("finding") in figures.FINDINGS else ""
    verdicts = figures.verdicts_on(view, found, finding).order_by("-message_at", "-pk")
    page = page_of(request, verdicts.values_list("pk", flat=True), VERDICTS_PER_PAGE)
    row = next(iter(rule_rows([rule for rule in view.overview.rules if rule.pk == pk])), None)
    points = figures.points(view, found)
    context = {
        "learning": found,
        "row": row,
        "fewest": MIN_SESSIONS,
        "sessions": f"{view.sessions}&learning={pk}",
        "points": points,
        "trend": row and trend_of(points, SUCCESS),
        "findings": figures.findings(view, found),
        "finding": figures.FINDINGS.get(finding),
        "page": page,
        "verdicts": verdicts.filter(pk__in=list(page)).annotate(opening=opening_of("session")),
        "recent": newest(view.scope.find(learning=pk)),
    }
    return render_figures(request, "portal/learnings/detail.html", view, context)

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRedirect

from apps.core.errors import TurnlightError
from apps.core.jsontext import storable
from apps.imports.models import get_source
from apps.portal.editor import panels
from apps.portal.editor.actions import ACTIONS
from apps.portal.editor.saving import save
from apps.portal.editor.workbench import Notice, Workbench
from apps.projects.access import needs, project_page
from apps.projects.models import Project, Role


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
@project_page
@needs(Role.EDITOR)
def editor(request: HttpRequest, project: Project, id: int) -> HttpResponse:
    """The form posts here on every edit, and gets back the parts of the page that have changed."""
    source = get_source(project, id)
    if request.method != "POST":
        bench = Workbench.open(source, reason=request.GET.get("reason", ""))
        bench.redraws_settings = True
        return render(request, "editor/page.html", _context(bench))

    bench = Workbench.resume(source, request.POST)
    action, _, argument = storable(request.POST.get("action", "")).partition(":")
    try:
        if action == "save" and (outcome := save(bench, argument)):
            messages.success(request, outcome)
            return HttpResponseClientRedirect(reverse("source", args=[project.slug, id]))
        if action in ACTIONS:
            ACTIONS[action](bench, argument)
    except TurnlightError as error:
        bench.notice = Notice("bad", error.message)
    context = _context(bench) | {"is_update": True, "acted": bool(action)}
    return render(request, "editor/_update.html", context)


def _context(bench: Workbench) -> dict[str, Any]:
    examples = bench.examples
    context = {"bench": bench, "source": bench.source, "sample": examples.sample, **panels.result_panel(bench)}
    if (key := panels.drawing_key(examples)) != bench.drawn:
        context |= {"drawn": key, **panels.record_panel(examples)}
    if bench.redraws_settings:
        context |= panels.settings_panel(bench)
    return context

from django.contrib.auth.decorators import login_required
from django.db.models import Exists, OuterRef
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST, require_safe

from apps.conversations.models import Session
from apps.portal.preferences import PROJECT_COOKIE, THEME_COOKIE, THEMES, remember
from apps.projects.access import person
from apps.projects.models import Project
from apps.projects.services import may_create_projects


@require_safe
@login_required
def home(request: HttpRequest) -> HttpResponse:
    projects = Project.objects.visible_to(request.user)
    project = (
        projects.filter(slug=request.COOKIES.get(PROJECT_COOKIE, "")).first()
        or projects.filter(Exists(Session.objects.filter(project=OuterRef("pk")))).first()
        or projects.first()
    )
    if project:
        return redirect("dashboard", project.slug)
    return redirect("project-new") if may_create_projects(person(request)) else render(request, "projects/none.html")


@require_POST
def choose_theme(request: HttpRequest) -> HttpResponse:
    # The Referer follows filters that were changed after the sidebar was drawn.
    pages = (request.headers.get("Referer", ""), request.POST.get("next", ""))
    back = next((page for page in pages if url_has_allowed_host_and_scheme(page, request.get_host())), "/")
    response, theme = HttpResponseRedirect(back), request.POST.get("theme", "")
    remember(response, THEME_COOKIE, theme if theme in THEMES else "")
    return response

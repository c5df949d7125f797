from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.imports.models import get_source
from apps.projects.access import project_page
from apps.projects.models import Project


@project_page
def editor(request: HttpRequest, project: Project, id: int) -> HttpResponse:
    return render(request, "editor/page.html", {"source": get_source(project, id)})

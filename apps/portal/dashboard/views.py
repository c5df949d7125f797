from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from apps.projects.access import project_page
from apps.projects.models import Project


@project_page
def dashboard(request: HttpRequest, project: Project) -> HttpResponse:
    return render(request, "portal/dashboard.html")

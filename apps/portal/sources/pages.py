"""What the views of sources share: finding their object, and answering HTMX and plain requests alike."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django_htmx.http import HttpResponseClientRedirect

from apps.connections.models import get_connection
from apps.imports.models import SourceState, get_source
from apps.portal.fragments import wants_fragment
from apps.portal.sources.forms.base import ServiceForm
from apps.projects.access import project_page
from apps.projects.models import Project

View = Callable[..., HttpResponse]


def connection_page(view: View) -> Callable[..., Any]:
    @wraps(view)
    def found(request: HttpRequest, project: Project, id: int) -> HttpResponse:
        return view(request, get_connection(project, id))

    return never_cache(project_page(found))


def source_page(*, draft: bool | None) -> Callable[[View], Callable[..., Any]]:
    """A page for drafts, for activated sources, or (None) for both. Any other source is sent to where it belongs."""

    def decorate(view: View) -> Callable[..., Any]:
        @wraps(view)
        def found(request: HttpRequest, project: Project, id: int, **arguments: Any) -> HttpResponse:
            source = get_source(project, id)
            if draft not in (None, source.state == SourceState.DRAFT):
                return go(request, "source", id)
            return view(request, source, **arguments)

        return never_cache(project_page(found))

    return decorate


def address(request: HttpRequest, name: str, *arguments: object) -> str:
    assert request.resolver_match
    return reverse(name, args=[request.resolver_match.kwargs["project"], *arguments])


def go(request: HttpRequest, name: str, *arguments: object) -> HttpResponse:
    """Load another page of the project, whole, even if a fragment was asked for."""
    redirect = HttpResponseClientRedirect if wants_fragment(request) else HttpResponseRedirect
    return redirect(address(request, name, *arguments))


def posted(request: HttpRequest) -> Any:
    return request.POST if request.method == "POST" else None


def show_form(request: HttpRequest, template: str, form: ServiceForm, **context: Any) -> HttpResponse:
    """A template that extends `layout` is a dialog when HTMX asks for it, and otherwise a page."""
    layout = "sources/_as_dialog.html" if wants_fragment(request) else "sources/_as_page.html"
    if source := context.get("source"):
        context.setdefault("connection", source.stream.connection)
    return render(request, template, {"form": form, "layout": layout, **context}, status=form.status)

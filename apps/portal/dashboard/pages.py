"""What the pages of figures have in common."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import push_url

from apps.portal.dashboard.selection import Selection

PAGE_SIZE = 25


def render_figures(request: HttpRequest, template: str, view: Selection, context: dict[str, Any]) -> HttpResponse:
    response = render(request, template, {"view": view, "overview": view.overview, **context})
    if "HX-Boosted" in request.headers:
        # A form also sends its empty fields, which would make the address hard to read.
        query = request.GET.copy()
        for name in [name for name, values in query.lists() if not any(values)]:
            del query[name]
        push_url(response, f"{request.path}?{query.urlencode()}".removesuffix("?"))
    return response


def page_of(request: HttpRequest, rows: Any, size: int = PAGE_SIZE) -> Page:
    return Paginator(rows, size).get_page(request.GET.get("page"))

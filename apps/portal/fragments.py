"""A page and its HTMX fragment share one view and one URL."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import patch_vary_headers

WHOLE_PAGE_HEADERS = ("HX-Boosted", "HX-History-Restore-Request")


def wants_fragment(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers and not any(name in request.headers for name in WHOLE_PAGE_HEADERS)


def render_page(
    request: HttpRequest, page: str, context: dict[str, Any], *, fragment: str, status: int = 200
) -> HttpResponse:
    """`fragment` is a template's name, or `page.html#partial`."""
    response = render(request, fragment if wants_fragment(request) else page, context, status=status)
    patch_vary_headers(response, ("HX-Request", *WHOLE_PAGE_HEADERS))
    return response

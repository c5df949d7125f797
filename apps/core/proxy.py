"""Life behind a proxy. The forwarded headers themselves are read in `config.wsgi`."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core import checks
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

PROBES = ("/healthz", "/metrics")

View = Callable[[HttpRequest], HttpResponse]


def middleware(get_response: View) -> View:
    def behind_proxy(request: HttpRequest) -> HttpResponse:
        if request.path_info in PROBES:
            # Load balancers and scrapers call a machine by its address, which nobody can list beforehand.
            request.META["HTTP_HOST"] = "localhost"
        elif _would_redirect_forever(request):
            return render(request, "untrusted_proxy.html", {"address": request.META["REMOTE_ADDR"]}, status=400)
        return get_response(request)

    return behind_proxy


def _would_redirect_forever(request: HttpRequest) -> bool:
    claims_tls = request.META.get("HTTP_X_FORWARDED_PROTO") == "https"
    is_asset = request.path_info.startswith(settings.STATIC_URL)
    return settings.SECURE_SSL_REDIRECT and claims_tls and not request.is_secure() and not is_asset


def check_deployment(**_: Any) -> list[checks.CheckMessage]:
    problems: list[checks.CheckMessage] = []
    if not settings.TURNLIGHT_PUBLIC_URL.startswith("https://"):
        hint = "Setting it turns on secure cookies, HSTS and the redirect to HTTPS."
        problems.append(checks.Warning("TURNLIGHT_PUBLIC_URL is not an https:// URL.", hint, id="turnlight.W001"))
    if not settings.TURNLIGHT_TRUSTED_PROXIES:
        hint = "Give the address of the TLS proxy. Until then, every client seems to have that address."
        problems.append(checks.Warning("TURNLIGHT_TRUSTED_PROXIES is empty.", hint, id="turnlight.W002"))
    if "*" in settings.ALLOWED_HOSTS:
        hint = "List the names that the server answers to."
        problems.append(checks.Warning("TURNLIGHT_ALLOWED_HOSTS allows any name.", hint, id="turnlight.W003"))
    return problems

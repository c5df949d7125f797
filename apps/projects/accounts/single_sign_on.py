"""The two pages of signing in through an OpenID Connect provider."""

import json
import time

from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from apps.core.errors import TurnlightError
from apps.projects.access import person
from apps.projects.accounts.identities import Claims, account_for, connect
from apps.projects.accounts.sessions import sign_in
lazy from apps.projects.accounts import oidc

SECONDS_ALLOWED = 600

# A cookie and not the session, so that strangers who begin a sign-in fill no table.
_COOKIE = "turnlight_oidc"
_CONNECTING = "connecting-until"


def provider_name() -> str:
    """Empty when there is no provider."""
    return settings.TURNLIGHT_OIDC_NAME if settings.TURNLIGHT_OIDC_ISSUER else ""


def allow_connecting(request: HttpRequest) -> None:
    """The identity that this browser comes back with next is added to the account that is signed in."""
    request.session[_CONNECTING] = time.time() + SECONDS_ALLOWED


@never_cache
@require_GET
def start(request: HttpRequest) -> HttpResponse:
    if not provider_name():
        raise Http404
    try:
        url, flow = oidc.begin()
    except TurnlightError as refusal:
        return _refused(request, refusal)
    wanted = request.GET.get("next", "")
    flow["next"] = wanted if len(wanted) < 1_000 and url_has_allowed_host_and_scheme(wanted, None) else reverse("home")
    response = HttpResponseRedirect(url)
    response.set_signed_cookie(
        _COOKIE, json.dumps(flow), max_age=SECONDS_ALLOWED, secure=request.is_secure(), httponly=True, samesite="Lax"
    )
    return response


@never_cache
@require_GET
def finish(request: HttpRequest) -> HttpResponse:
    if not provider_name():
        raise Http404
    flow = json.loads(request.get_signed_cookie(_COOKIE, "null", max_age=SECONDS_ALLOWED) or "")
    try:
        response = _admit(request, oidc.read_answer(request.GET, flow), flow["next"])
    except TurnlightError as refusal:
        response = _refused(request, refusal)
    response.delete_cookie(_COOKIE)
    return response


def _admit(request: HttpRequest, claims: Claims, destination: str) -> HttpResponse:
    if request.session.pop(_CONNECTING, 0) > time.time() and request.user.is_authenticated:
        connect(claims, person(request))
        messages.success(request, f"You can now sign in with {provider_name()}.")
        return redirect("account")
    user = account_for(claims)
    # A newcomer may have set out from an invitation, which is now used up.
    response = HttpResponseRedirect(destination if user.last_login else reverse("home"))
    sign_in(request, user)
    return response


def _refused(request: HttpRequest, refusal: TurnlightError) -> HttpResponse:
    context = {"title": "Not signed in", "why": refusal.message}
    return render(request, "registration/refused.html", context, status=refusal.status)

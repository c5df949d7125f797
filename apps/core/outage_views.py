"""What callers are told during an outage. Nothing here may need the database."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views import defaults

from apps.core.outages import RETRY_SECONDS, advice_for, outage_of
from apps.core.wire import WireView


def server_error(request: HttpRequest) -> HttpResponse:
    """Django's `handler500`, which also sees what goes wrong in middleware."""
    if not (outage := outage_of(sys.exception())):
        return defaults.server_error(request)
    if request.path.startswith(("/api/", "/metrics")):
        # Routes of the wire contract give their detail as text alone.
        is_wire = issubclass(getattr(request.resolver_match and request.resolver_match.func, "cls", object), WireView)
        detail = advice_for(outage) if is_wire else {"code": outage.code, "message": advice_for(outage)}
        response: HttpResponse = JsonResponse({"detail": detail}, status=503)
    else:
        response = HttpResponse(render_to_string("503.html", {"outage": outage}), status=503)
    response["Retry-After"] = RETRY_SECONDS
    return response

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.projects.api import bearer_token
lazy from apps.operations.metrics import CONTENT_TYPE, exposition


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    """They name every project, so no project's key or member may read them: only the operator's token."""
    if not (token := settings.TURNLIGHT_METRICS_TOKEN):
        return HttpResponse("Metrics are off. Set TURNLIGHT_METRICS_TOKEN.\n", "text/plain", 404)
    if not constant_time_compare(bearer_token(request.headers.get("Authorization", "")), token):
        advice = "Send the metrics token as `Authorization: Bearer TOKEN`.\n"
        return HttpResponse(advice, "text/plain", 401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(exposition(), CONTENT_TYPE)

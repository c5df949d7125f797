from django.http import HttpRequest, JsonResponse
from django.utils.log import log_response
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe

from apps.core.keys import check_keys
from apps.core.outages import outage_of


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    """Ready means that the database answers, and that this process has its keys."""
    try:
        check_keys()
    except Exception as error:
        if not (outage := outage_of(error)):
            raise
        refusal = JsonResponse({"status": outage.code}, status=503)
        log_response("Service Unavailable: %s", request.path, response=refusal, request=request, exception=error)
        return refusal
    return JsonResponse({"status": "ok"})


@csrf_exempt
def unknown_route(request: HttpRequest) -> JsonResponse:
    message = "There is no such route or id. Routes end without a slash; /api/docs lists them."
    return JsonResponse({"detail": {"code": "not_found", "message": message}}, status=404)

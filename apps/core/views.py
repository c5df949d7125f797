from django.db import DatabaseError, connection
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_safe


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseError:
        return JsonResponse({"status": "database unavailable"}, status=503)
    return JsonResponse({"status": "ok"})


@csrf_exempt
def unknown_route(request: HttpRequest) -> JsonResponse:
    message = "There is no such route or id. Routes end without a slash; /api/docs lists them."
    return JsonResponse({"detail": {"code": "not_found", "message": message}}, status=404)

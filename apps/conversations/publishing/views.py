from itertools import islice

from django.db import connection
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.conversations.barring import Barred
from apps.conversations.publishing.serializers import PublishRequestSerializer, PublishResponseSerializer, unknown_keys
from apps.conversations.publishing.services import publish
from apps.core.wire import InvalidRequestSerializer, WireView
from apps.projects.api import project_of, takes_limited_keys

MAX_NAMED = 20

_WHY_BARRED = {
    Barred.ERASED: "This user or session was erased",
    Barred.EXPIRED: "These messages are older than the project retains",
}

# One for all requests: validating keeps no state, and building the fields costs more than storing a turn.
_serializer = PublishRequestSerializer()


class PublishView(WireView):
    @extend_schema(
        operation_id="publish_interaction",
        summary="Add messages to a session",
        tags=["Publishing"],
        request=PublishRequestSerializer,
        responses={200: PublishResponseSerializer, 422: InvalidRequestSerializer},
    )
    @takes_limited_keys
    def post(self, request: Request) -> Response:
        valid = _serializer.run_validation(request.data)
        request_id, stored, skipped, barred = publish(project_of(request).pk, valid)
        warnings = []
        if unknown := list(islice(unknown_keys(_serializer, request.data), MAX_NAMED + 1)):
            warnings.append(f"Unknown fields were ignored: {_some(unknown)}.")
        if skipped:
            warnings.append(f"Empty items were skipped: {_some([f'interaction_data_list[{n}]' for n in skipped])}.")
        if any(item.get("expert_content") for item in valid["interaction_data_list"]):
            warnings.append("expert_content is not stored.")
        cause = _WHY_BARRED[barred] if barred else f"The request_id {request_id} already exists"
        nothing = f"{cause}, so nothing was stored."
        return Response(
            {
                "success": bool(stored),
                "message": f"Stored {stored} message{'' if stored == 1 else 's'}." if stored else nothing,
                "warnings": warnings,
                "request_id": request_id,
                "storage_type": connection.vendor,
                "storage_label": None,
                "profiles_added": 0,
                "playbooks_added": 0,
                "learning_status": "done",
                "learning_reason": None,
            }
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (" and more" if len(names) > MAX_NAMED else "")

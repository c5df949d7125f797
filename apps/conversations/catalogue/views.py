from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.conversations.catalogue.services import describe_learnings
from apps.conversations.models import Learning
from apps.conversations.publishing.serializers import KINDS, Text
from apps.conversations.turns import MAX_ID_LENGTH
from apps.core.serializers import StrictChoiceField, StrictListField, validated
from apps.core.wire import InvalidRequestSerializer, WireSerializer, WireView
from apps.projects.api import project_of, takes_limited_keys


class LearningSerializer(WireSerializer):
    kind = StrictChoiceField(KINDS)
    id = Text(min_length=1, max_length=MAX_ID_LENGTH, help_text="May also be sent as `learning_id`.")
    title = Text(max_length=1_000, required=False)
    text = Text(max_length=100_000, required=False)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and "learning_id" in data:
            data = {"id": data["learning_id"], **data}
        return super().to_internal_value(data)


class LearningsSerializer(WireSerializer):
    learnings = StrictListField(child=LearningSerializer(), max_length=10_000)


class LearningsSavedSerializer(serializers.Serializer):
    success = serializers.BooleanField()
    saved = serializers.IntegerField()


class LearningsQuerySerializer(serializers.Serializer):
    cursor = serializers.IntegerField(min_value=0, max_value=2**63 - 1, default=0, help_text="A page's `next_cursor`.")
    limit = serializers.IntegerField(min_value=1, max_value=1_000, default=1_000)


class LearningsPageSerializer(serializers.Serializer):
    learnings = LearningSerializer(many=True)
    next_cursor = serializers.CharField(allow_null=True)


@extend_schema(tags=["Publishing"])
class LearningsView(WireView):
    @extend_schema(
        operation_id="list_learnings",
        summary="List the learnings, oldest first",
        parameters=[LearningsQuerySerializer],
        responses={200: LearningsPageSerializer, 422: InvalidRequestSerializer},
    )
    def get(self, request: Request) -> Response:
        query = validated(LearningsQuerySerializer, request.query_params)
        later = Learning.objects.filter(project=project_of(request), pk__gt=query["cursor"]).order_by("pk")
        rows = list(later.values_list("pk", "kind", "learning_id", "title", "text")[: query["limit"] + 1])
        page = rows[: query["limit"]]
        return Response(
            {
                "learnings": [
                    {"kind": kind, "id": id, "title": title, "text": text} for _, kind, id, title, text in page
                ],
                "next_cursor": str(page[-1][0]) if len(rows) > len(page) else None,
            }
        )

    @extend_schema(
        operation_id="put_learnings",
        summary="Give learnings their titles and texts",
        request=LearningsSerializer,
        responses={200: LearningsSavedSerializer, 422: InvalidRequestSerializer},
    )
    @takes_limited_keys
    def put(self, request: Request) -> Response:
        learnings = validated(LearningsSerializer, request.data)["learnings"]
        return Response({"success": True, "saved": describe_learnings(project_of(request).pk, learnings)})

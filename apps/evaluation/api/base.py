from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.serializers import Serializer

from apps.core.wire import InvalidRequestSerializer, RefusalSerializer


def documented[Method: Callable[..., Any]](
    operation: str,
    answer: type[Serializer],
    *,
    body: type[Serializer] | None = None,
    query: type[Serializer] | None = None,
    refusals: tuple[int, ...] = (),
) -> Callable[[Method], Method]:
    responses = {200: answer, **dict.fromkeys((401, *refusals), RefusalSerializer)}
    if body or query:
        responses[422] = InvalidRequestSerializer
    return extend_schema(
        operation_id=operation,
        tags=["Evaluation"],
        request=body,
        parameters=[query] if query else [],
        responses=responses,
    )

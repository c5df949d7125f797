"""API routes as plain functions: a validated body and the key's project go in, and an answer comes out."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.urls import URLPattern, path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.core.serializers import validated
from apps.projects.api import project_of

Schema = type[serializers.Serializer]
Handler = Callable[..., Response]


class ErrorDetail(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()
    errors = serializers.DictField(  # type: ignore[assignment]
        child=serializers.ListField(child=serializers.CharField()), required=False, help_text="By field path."
    )


class Error(serializers.Serializer):
    detail = ErrorDetail()


class NewestFirst(serializers.Serializer):
    before = serializers.IntegerField(min_value=1, max_value=2**62, default=2**62, help_text="A `next_before`.")
    limit = serializers.IntegerField(min_value=1, max_value=500, default=100)


def newest_first(rows: QuerySet[Any], *, before: int, limit: int) -> tuple[list[Any], int | None]:
    """A page of the rows, and the `before` of the next one if there is one."""
    found = list(rows.filter(pk__lt=before).order_by("-pk")[: limit + 1])
    return found[:limit], found[limit - 1].pk if len(found) > limit else None


def endpoint(
    *,
    answer: Schema,
    body: Schema | None = None,
    query: Schema | None = None,
    status: int = 200,
    tag: str = "Data sources",
) -> Callable[[Callable[..., Any]], Handler]:
    """The function gets the project, the URL's `id` and other arguments, and the body's fields as keywords.

    A dict that it returns is sent as it is; anything else goes through `answer`. Its docstring documents the route.
    """

    def decorate(function: Callable[..., Any]) -> Handler:
        @extend_schema(
            operation_id=function.__name__,
            description=function.__doc__,
            tags=[tag],
            request=body,
            parameters=[query] if query else None,
            responses={status: answer, "4XX": Error},
        )
        def handler(view: APIView, request: Request, **arguments: Any) -> Response:
            if body:
                if request.data is None:
                    raise ValidationError("Expected an object.")
                arguments |= validated(body, request.data)
            if query:
                arguments |= validated(query, request.query_params)
            result = function(project_of(request), **arguments)
            return Response(result if isinstance(result, dict) else answer(result).data, status)

        return handler

    return decorate


def api_route(route: str, **members: Any) -> URLPattern:
    """`members` are handlers by HTTP method, and any other attributes of the view."""
    return path(f"api/{route}", type("Route", (APIView,), members).as_view())  # type: ignore[attr-defined]


def data_source_route(route: str, **members: Any) -> URLPattern:
    return api_route(f"data-sources{route}", **members)

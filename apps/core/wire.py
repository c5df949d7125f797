"""The evaluation routes, which answer in the shapes that Reflexio's client expects.

Unlike the rest of the API they ignore unknown keys, and `detail` is a sentence or, for a 422, a list of problems.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import exceptions, serializers
from rest_framework.fields import empty
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.core.api import answer_error
from apps.core.errors import TurnlightError

MAX_PROBLEMS = 100

Location = tuple[str | int, ...]


class InvalidValue(TurnlightError):
    """A 422 that a service raises about one place in the request, such as `("body", "results", 3)`."""

    code = "value_error"

    def __init__(self, message: str, *, loc: Location = ("body",), code: str | None = None) -> None:
        super().__init__(message, code=code)
        self.loc = loc


class WireSerializer(serializers.Serializer):
    """Takes the strict fields. A null sent for an optional field that is not nullable counts as leaving it out."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return super().to_internal_value(data)
        # DRF's own loop raises and catches an exception for each field that is left out, as most of a message's are.
        valid, errors = {}, {}
        for name, field, matters_if_absent, check in self._steps:
            value = data.get(name, empty)
            if value is None and not (field.allow_null or field.required):
                value = empty
            if value is not empty or matters_if_absent:
                try:
                    valid[name] = check(field.run_validation(value)) if check else field.run_validation(value)
                except exceptions.ValidationError as error:
                    errors[name] = error.detail
        if errors:
            raise exceptions.ValidationError(errors)
        return valid

    def run_validators(self, value: Any) -> None:
        if self.validators:
            super().run_validators(value)

    @cached_property
    def _steps(self) -> list[tuple[str, serializers.Field, bool, Callable[[Any], Any] | None]]:
        return [
            (name, field, field.required or field.default is not empty, getattr(self, f"validate_{name}", None))
            for name, field in self.fields.items()
            if not field.read_only
        ]


@extend_schema_field({"type": ["string", "integer"]})
class _LocationStep(serializers.Field):
    pass


class ProblemSerializer(serializers.Serializer):
    type = serializers.CharField()
    loc = serializers.ListField(child=_LocationStep())
    msg = serializers.CharField()


class InvalidRequestSerializer(serializers.Serializer):
    detail = ProblemSerializer(many=True)


class RefusalSerializer(serializers.Serializer):
    detail = serializers.CharField()


class WireView(APIView):
    def get_exception_handler(self) -> Callable[[Exception, Any], Response | None]:
        return answer_wire_error


def answer_wire_error(error: Exception, context: Any) -> Response | None:
    if isinstance(error, exceptions.ValidationError):
        part = "query" if context["request"].method == "GET" else "body"
        return Response({"detail": list(problems(error.detail, (part,)))[:MAX_PROBLEMS]}, 422)
    if (response := answer_error(error, context)) is None:
        return None
    code, message = response.data["detail"]["code"], response.data["detail"]["message"]
    if response.status_code == 422:
        response.data = {"detail": [{"type": code, "loc": getattr(error, "loc", ("body",)), "msg": message}]}
    else:
        response.data = {"detail": _FIXED_DETAIL.get(response.status_code, message)}
    return response


def problems(detail: Any, loc: Location) -> Iterator[dict[str, Any]]:
    """DRF's nested error detail, as a flat list of `{type, loc, msg}`."""
    if isinstance(detail, str):
        code = getattr(detail, "code", None) or "invalid"
        yield {"type": "missing" if code == "required" else code, "loc": loc, "msg": str(detail)}
        return
    for key, child in detail.items() if isinstance(detail, dict) else enumerate(detail):
        same_place = key == "non_field_errors" or (isinstance(detail, list) and isinstance(child, str))
        yield from problems(child, loc if same_place else (*loc, key))


_FIXED_DETAIL = {401: "Authentication required", 413: "Request body too large"}

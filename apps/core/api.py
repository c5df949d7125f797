"""How every API route reads JSON, writes JSON and reports errors."""

import math
from typing import Any

import msgspec
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import Http404
from rest_framework import exceptions, negotiation, parsers, renderers
from rest_framework.response import Response

from apps.core import bodies, jsontext
from apps.core.errors import InvalidInput, NotFound, TooLarge, TurnlightError
from apps.core.serializers import flatten_errors


class JSONParser(parsers.BaseParser):
    media_type = "application/json"

    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        bodies.refuse_compressed(stream)
        body = stream.read()
        jsontext.check_containers(body)
        return jsontext.decode(body) if body else {}


class UploadParser(parsers.MultiPartParser):
    def parse(self, stream: Any, media_type: str | None = None, parser_context: Any = None) -> Any:
        bodies.allow_upload(stream)
        return super().parse(stream, media_type, parser_context)


class JSONRenderer(renderers.BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else msgspec.json.encode(data, enc_hook=str)


class FirstChoice(negotiation.BaseContentNegotiation):
    """A route has one format, whatever the headers ask for, so `curl -d` works without a Content-Type."""

    def select_parser(self, request: Any, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def answer_error(error: Exception, context: Any) -> Response | None:
    """Turn a refusal into `{"detail": {"code", "message"}}`. Anything else is a fault, and is left to Django."""
    if isinstance(error, Http404):
        error = NotFound("There is no such thing in this project.")
    elif isinstance(error, RequestDataTooBig):
        error = TooLarge("The request body is too large.")
    elif isinstance(error, TooManyFieldsSent | TooManyFilesSent):
        error = InvalidInput("The request has too many fields.", code="too_many_fields")

    if isinstance(error, TurnlightError):
        wait = getattr(error, "retry_after", None)
        headers = {} if wait is None else {"Retry-After": str(max(1, math.ceil(wait)))}
        return Response({"detail": {"code": error.code, "message": error.message}}, error.status, headers=headers)
    if isinstance(error, exceptions.ValidationError):
        errors = flatten_errors(error.detail)
        message = " ".join(f"{field}: {messages[0]}" for field, messages in list(errors.items())[:5])
        return Response({"detail": {"code": "invalid_request", "message": message, "errors": errors}}, 422)
    if isinstance(error, exceptions.APIException):
        headers = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else {}
        detail = {"code": error.get_codes(), "message": str(error.detail)}
        return Response({"detail": detail}, error.status_code, headers=headers)
    return None

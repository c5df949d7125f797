"""An API key picks the project."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, exceptions, permissions
from rest_framework.request import Request

from apps.projects.models import ApiKey, Project
from apps.projects.services import find_key


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, ApiKey]:
        token = bearer_token(request.META.get("HTTP_AUTHORIZATION", ""))
        if not token or not (key := find_key(token)):
            raise exceptions.AuthenticationFailed(
                "Send a project's API key as `Authorization: Bearer KEY`. `turnlight createkey` makes one.",
                "invalid_api_key",
            )
        return None, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyAuthenticationSchema(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "apiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


def takes_limited_keys[Handler: Callable[..., Any]](handler: Handler) -> Handler:
    """Marks a handler that only stores what an agent sends, and answers with no conversation or figure."""
    handler.takes_limited_keys = True  # type: ignore[attr-defined]
    return handler


class HasKey(permissions.BasePermission):
    """A handler needs a full key unless it says otherwise."""

    code = "limited_key"
    message = "This is a limited key, which can only send messages, outcomes and learnings. Use a full key."

    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.auth, ApiKey):
            return False
        handler = getattr(view, str(request.method).lower(), None)
        return request.auth.scope == ApiKey.Scope.FULL or getattr(handler, "takes_limited_keys", False)


def project_of(request: Request) -> Project:
    assert isinstance(request.auth, ApiKey)
    return request.auth.project

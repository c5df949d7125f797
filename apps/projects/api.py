"""An API key picks the project."""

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


class HasKey(permissions.BasePermission):
    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, ApiKey)


def project_of(request: Request) -> Project:
    assert isinstance(request.auth, ApiKey)
    return request.auth.project

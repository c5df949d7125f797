"""The record of who changed what. Services write it, so it is the same for the portal, API, admin and commands."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from django.http import HttpRequest, HttpResponseBase

from apps.projects.models import AuditEntry

Via = AuditEntry.Via

_request: ContextVar[HttpRequest | None] = ContextVar("request", default=None)


def record(project_id: int, action: str, subject: object = "", *, by: str = "", **details: Any) -> None:
    """Call it in the transaction that makes the change. `action` reads like `source.paused`.

    Entries are kept for good, so they must hold no secret, and no text or id from a conversation. `by` names a person
    who is not signed in yet.
    """
    name, via = actor()
    AuditEntry.objects.create(
        project_id=project_id,
        actor=(by or name)[:200],
        via=via,
        action=action,
        subject=str(subject)[:300],
        details=details,
    )


def middleware(respond: Callable[[HttpRequest], HttpResponseBase]) -> Callable[[HttpRequest], HttpResponseBase]:
    """Lets `record` know who is acting, which no service is told."""

    def remember(request: HttpRequest) -> HttpResponseBase:
        token = _request.set(request)
        try:
            return respond(request)
        finally:
            _request.reset(token)

    return remember


def actor() -> tuple[str, Via]:
    """The name of the person, key or command that is acting, and the way that it came in."""
    if (request := _request.get()) is None:
        return " ".join(["turnlight", *sys.argv[1:2]]), Via.COMMAND
    if key := getattr(request, "auth", None):
        return str(key), Via.API
    in_admin = request.resolver_match and request.resolver_match.namespace == "admin"
    return request.user.get_username(), Via.ADMIN if in_admin else Via.PORTAL

import secrets
from collections.abc import Collection

import httpx2
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db import transaction

from apps.core.errors import Conflict, InvalidInput
from apps.core.http import clean_base_url
from apps.operations.models import NOTICE_KINDS, Channel, Watch
from apps.projects import audit
from apps.projects.models import Project
from apps.projects.services import lock_project

MAX_CHANNELS = 20
MAX_ADDRESS_LENGTH = 2_000


def is_silent(project: Project) -> bool:
    return Watch.objects.filter(project=project, silent=True).exists()


@transaction.atomic
def create_channel(project: Project, *, type: str, address: str, kinds: Collection[str]) -> Channel:
    """Show a webhook's `secret` now: no later answer has it."""
    is_mail = type == Channel.Type.EMAIL
    address = _mail_address(address.strip()) if is_mail else _webhook_url(address.strip())
    lock_project(project.pk)
    if is_silent(project):
        raise Conflict("The demo sends nothing. Add channels to a project of your own.", code="demo_project")
    existing = list(project.channels.values_list("address", flat=True))
    if address in existing:
        raise Conflict("This project already sends to that address.", code="duplicate_channel")
    if len(existing) >= MAX_CHANNELS:
        raise Conflict(f"A project can have {MAX_CHANNELS} channels. Remove one first.", code="too_many_channels")
    secret = "" if is_mail else f"tlw_{secrets.token_urlsafe(32)}"
    channel = project.channels.create(type=type, address=address, secret=secret, kinds=_in_order(kinds))
    audit.record(project.pk, "channel.added", channel.label, kinds=channel.kinds)
    return channel


@transaction.atomic
def remove_channel(channel: Channel) -> None:
    audit.record(channel.project_id, "channel.removed", channel.label)
    channel.delete()


@transaction.atomic
def choose_kinds(channel: Channel, kinds: Collection[str]) -> Channel:
    channel.kinds = _in_order(kinds)
    Channel.objects.filter(pk=channel.pk).update(kinds=channel.kinds)
    audit.record(channel.project_id, "channel.changed", channel.label, kinds=channel.kinds)
    return channel


def _in_order(kinds: Collection[str]) -> list[str]:
    return [kind for kind in NOTICE_KINDS if kind in kinds]


def _mail_address(text: str) -> str:
    try:
        validate_email(text)
    except ValidationError:
        raise InvalidInput("Give one e-mail address, such as team@example.com.", code="invalid_email") from None
    return text


def _webhook_url(text: str) -> str:
    """Unlike a base URL, it keeps its final slash and may have a query."""
    clean_base_url(text.partition("?")[0])
    try:
        return str(httpx2.URL(text))
    except httpx2.InvalidURL:
        raise InvalidInput("The URL's query has a character that cannot be sent.", code="invalid_url") from None

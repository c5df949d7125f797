"""Every request to a provider passes through here, so that a connection has one cooldown and one pace."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum

import httpx2
from django.db.models import F, Value
from django.db.models.functions import Greatest

from apps.connections.models import Connection, Kind
from apps.connections.providers.base import Credentials, Provider, RateLimited
from apps.connections.providers.registry import REGIONS, make_provider
from apps.core.errors import InvalidInput
from apps.core.http import http_client
from apps.core.times import MINUTE

TIMEOUT_SECONDS = 60
BUDGET_SHARE = 0.5
"""The customer's own use of the provider draws on the same budget."""

PACING = "read_budget"


class Urgency(Enum):
    """How many seconds of the read budget a request may borrow."""

    BACKGROUND = 0
    SOMEONE_WAITS = MINUTE
    SETUP = float("inf")


def address_of(connection: Connection) -> str:
    regions = REGIONS[connection.provider]
    if address := connection.base_url or regions.get(connection.region):
        return address
    raise InvalidInput(
        f"{Kind(connection.provider).label} has no {connection.region} region that Turnlight knows. "
        f"Choose one of {', '.join(regions)}, or give the address as base_url.",
        code="unknown_region",
    )


def describe(connection: Connection) -> Provider:
    """A provider for the questions that need no request."""
    with http_client(timeout=TIMEOUT_SECONDS) as http:
        return _provider(connection, http)


@contextmanager
def calling(connection: Connection, urgency: Urgency) -> Iterator[Provider]:
    """Raises RateLimited, before any request, while the connection is cooling down or ahead of its pace."""
    stored = Connection.objects.filter(pk=connection.pk)
    cooldown_until, paced_until = stored.values_list("cooldown_until", "paced_until").first() or (0, 0)
    _wait_for_turn(connection, cooldown_until, paced_until, urgency)
    requests: list[httpx2.Request] = []
    with http_client(timeout=TIMEOUT_SECONDS) as http:
        http.event_hooks["request"].append(requests.append)
        provider = _provider(connection, http)
        try:
            yield provider
        except RateLimited as error:
            stored.update(cooldown_until=time.time() + error.retry_after)
            raise
        finally:
            if provider.requests_per_minute and urgency is not Urgency.SETUP:
                cost = len(requests) * MINUTE / (provider.requests_per_minute * BUDGET_SHARE)
                stored.update(paced_until=Greatest(F("paced_until"), Value(time.time())) + cost)
    if provider.api_version != connection.api_version:
        connection.api_version = provider.api_version
        stored.filter(credential_version=connection.credential_version).update(api_version=provider.api_version)


def _provider(connection: Connection, http: httpx2.Client) -> Provider:
    credentials = Credentials(
        address_of(connection), connection.api_key, connection.public_key or None, connection.workspace_id or None
    )
    return make_provider(connection.provider, credentials, http, connection.api_version)


def _wait_for_turn(connection: Connection, cooldown_until: float, paced_until: float, urgency: Urgency) -> None:
    label, now = Kind(connection.provider).label, time.time()
    if (wait := cooldown_until - now) > 0:
        raise RateLimited(f"{label}'s rate limit was reached. Try again in {wait + 0.5:.0f} s.", retry_after=wait)
    if (wait := paced_until - urgency.value - now) > 0:
        message = f"Reading slowly, to leave half of {label}'s rate limit for your own use."
        raise RateLimited(message, retry_after=wait, code=PACING)

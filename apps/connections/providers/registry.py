"""The providers that Turnlight reads from, by the name that a connection stores."""

import httpx2

from apps.connections.providers.base import Credentials, Provider
from apps.connections.providers.braintrust.client import Braintrust
from apps.connections.providers.langfuse.client import Langfuse
from apps.connections.providers.langsmith.client import LangSmith

_CLIENTS: dict[str, type[Braintrust | Langfuse | LangSmith]] = {
    "braintrust": Braintrust,
    "langfuse": Langfuse,
    "langsmith": LangSmith,
}

REGIONS: dict[str, dict[str, str]] = {name: client.regions for name, client in _CLIENTS.items()}


def make_provider(name: str, credentials: Credentials, http: httpx2.Client, api_version: str = "") -> Provider:
    """Makes no request. Raises ProviderRefused for credentials that could not be sent."""
    return _CLIENTS[name](credentials, http, api_version)

from typing import Any
from urllib.parse import urlsplit

from django import forms

from apps.connections.models import PULLED, Connection, Kind
from apps.connections.providers.registry import REGIONS
from apps.core.errors import StaleRevision, TurnlightError
from apps.portal.sources.forms.base import ServiceForm, hidden_number

_PLACES = {"us": "United States", "eu": "European Union", "jp": "Japan", "hipaa-us": "United States, HIPAA"}
_KEY_HELP = {
    Kind.BRAINTRUST: "From Settings, API keys in Braintrust.",
    Kind.LANGFUSE: "From the project's settings in Langfuse. It starts with sk-lf-.",
    Kind.LANGSMITH: "From Settings, API keys in LangSmith.",
}
_ADDRESS_CODES = (
    "address_not_allowed",
    "invalid_url",
    "provider_certificate_refused",
    "provider_unreachable",
    "provider_wrong_address",
    "provider_wrong_region",
    "unknown_region",
)


def _secret(label: str, **options: Any) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "off", "data-keep": True})
    return forms.CharField(label=label, widget=widget, **options)


def _text(label: str, help_text: str, **attributes: str) -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false", **attributes})
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


class CredentialsForm(ServiceForm):
    """The fields that a kind of source has, under the API's names."""

    def __init__(self, kind: Kind, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        if kind not in PULLED:
            return
        if kind == Kind.LANGFUSE:
            self.fields["public_key"] = _secret("Public key", help_text="It starts with pk-lf-.")
        self.fields["api_key"] = _secret(
            "Secret key" if kind == Kind.LANGFUSE else "API key",
            help_text=f"{_KEY_HELP[kind]} Turnlight only reads with it, and stores it encrypted.",
            error_messages={"required": f"Paste a {kind.label} key."},
        )
        regions = REGIONS[kind].items()
        self.fields["region"] = forms.ChoiceField(
            choices=[(name, f"{_PLACES.get(name, name)} ({urlsplit(url).hostname})") for name, url in regions]
        )
        if kind == Kind.LANGSMITH:
            self.fields["workspace_id"] = _text("Workspace ID", "Only for a key that spans several workspaces.")
        self.fields["base_url"] = _text(
            "Base URL", "The address of the server's API. It takes the place of the region.", placeholder="https://"
        )

    def field_for(self, error: TurnlightError) -> str | None:
        if isinstance(error, StaleRevision) or "api_key" not in self.fields:
            return None
        if error.code in _ADDRESS_CODES:
            return "base_url" if self["base_url"].data else "region"
        if error.code == "provider_workspace_required":
            return "workspace_id"
        if error.code == "provider_key_malformed":
            named = {"public_key": "public key", "workspace_id": "workspace ID"}
            return next((field for field, words in named.items() if words in error.message), "api_key")
        return "api_key"


class ConnectForm(CredentialsForm):
    name = forms.CharField(
        help_text="What this source is called in Turnlight.",
        widget=forms.TextInput({"autocomplete": "off", "dir": "auto"}),
    )

    def body(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if value}


class RotationForm(CredentialsForm):
    revision = hidden_number()

    def __init__(self, connection: Connection, data: Any) -> None:
        kept = ("revision", "region", "base_url", "workspace_id")
        super().__init__(Kind(connection.provider), data, initial={name: getattr(connection, name) for name in kept})

    def body(self) -> dict[str, Any]:
        # An empty address is a choice: back to the region.
        return {name: value for name, value in self.cleaned_data.items() if value or name == "base_url"}

from typing import Any

from django import forms

from apps.core.errors import InvalidInput
from apps.core.http import AddressRefused, refuse_plainly_private
from apps.evaluation.models import EvaluationSettings
from apps.llm.models import ModelSettings
from apps.llm.services import point_at
from apps.llm.values import Kind
from apps.portal.judge.fields import Lines, Percentage, Prose, Tools

PRESETS = {
    Kind.OPENAI: "https://api.openai.com/v1",
    Kind.ANTHROPIC: "https://api.anthropic.com",
    Kind.AZURE: "https://RESOURCE.openai.azure.com/openai/v1",
    Kind.OLLAMA: "http://127.0.0.1:11434/v1",
    Kind.VLLM: "http://127.0.0.1:8000/v1",
    Kind.LLAMA_CPP: "http://127.0.0.1:8080/v1",
}
_NEED_A_KEY = (Kind.OPENAI, Kind.ANTHROPIC, Kind.AZURE)


class PresetSelect(forms.Select):
    def create_option(self, name: str, value: Any, *args: Any, **options: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **options)
        option["attrs"]["data-url"] = PRESETS.get(value, "")
        return option


class ModelForm(forms.ModelForm):
    """Validating it changes its instance, without saving."""

    address = forms.CharField(
        label="Base URL", required=False, max_length=2_000, widget=forms.TextInput({"spellcheck": "false"})
    )
    new_key = forms.CharField(
        label="API key",
        required=False,
        max_length=4_000,
        # The server never sends a key back, so the browser keeps the typed one while the form is swapped.
        widget=forms.PasswordInput({"autocomplete": "new-password", "hx-preserve": "true"}),
    )

    class Meta:
        model = ModelSettings
        fields = ["kind", "name", "context_limit", "timeout", "input_price", "output_price", "daily_budget"]
        widgets = {"kind": PresetSelect, "name": forms.TextInput({"spellcheck": "false"})}
        labels = {
            "kind": "Provider",
            "name": "Model",
            "context_limit": "Context size",
            "timeout": "Timeout",
        }
        help_texts = {
            "context_limit": "In tokens. Empty uses what the server reports.",
            "timeout": "Seconds to wait for an answer.",
            "daily_budget": "Tokens per UTC day; empty for no limit. Sessions beyond it wait for the next day.",
        }

    def __init__(self, data: Any, *, instance: ModelSettings) -> None:
        super().__init__(data, instance=instance, initial={"address": instance.base_url})
        self.fields["new_key"].help_text = (
            "A key is stored. Leave this empty to keep it; a new address needs it again."
            if instance.key
            else "Stored encrypted, and never shown again. A local server may need none."
        )

    def clean(self) -> None:
        given, chosen = self.cleaned_data, self.instance
        if self.errors:
            return
        chosen.kind = given["kind"]
        try:
            point_at(chosen, base_url=given["address"], key=given["new_key"])
        except InvalidInput as error:
            self.add_error("new_key" if error.code == "invalid_key" else "address", error.message)
            return
        if not chosen.base_url:
            if given["name"] or given["new_key"]:
                self.add_error("address", "Give the server's address, or leave the name and the key empty too.")
            return
        if "RESOURCE" in given["address"]:
            self.add_error("address", "Replace RESOURCE with the name of your Azure resource.")
        try:
            refuse_plainly_private(chosen.base_url)
        except AddressRefused as refusal:
            self.add_error("address", refusal.message)
        if not given["name"]:
            self.add_error("name", "Name the one to use. On Azure, that is the deployment's name.")
        if chosen.kind in _NEED_A_KEY and not chosen.key:
            self.add_error("new_key", "Enter the key for this address.")


class RubricForm(forms.Form):
    """Its fields are those of `EvaluationSettings`."""

    agent_description = Prose(
        label="Agent description", placeholder="A support agent for an online shop. It answers questions about orders."
    )
    success_definition = Prose(label="Definition of success", required=True)
    tools = Tools(
        placeholder="find_order: Looks an order up by its number.",
        help_text="One a line. They let the judge tell a missing tool from a wrong one.",
    )
    tagging_definition = Prose(
        label="Tags",
        rows=2,
        placeholder="billing: about a charge or a refund",
        help_text="The tags to give verdicts, and when. Tagging costs one more small call a session.",
    )
    enabled = forms.BooleanField(label="Judge sessions automatically", required=False)
    sampling_rate = Percentage(label="Sessions to judge (%)", help_text="A random sample, stable for each session.")
    holdout_sources = Lines(
        rows=2, help_text="Sources served without learnings, one a line. They are counted apart, for comparison."
    )
    sources_enabled = Lines(label="Only these sources", rows=2, help_text="One a line. Empty judges every source.")
    learning_sampling_rate = Percentage(
        label="Learnings to judge (%)", required=False, help_text="Empty follows the share of sessions."
    )
    evaluation_only_sampling_rate = Percentage(
        label="Evaluation-only traffic (%)", required=False, help_text="Empty follows the share of sessions."
    )
    shadow_both_orders = forms.BooleanField(
        label="Compare shadow replies in both orders",
        required=False,
        help_text="Twice the calls. A verdict that flips with the order becomes a tie.",
    )

    def __init__(self, data: Any, *, instance: EvaluationSettings) -> None:
        super().__init__(data, initial={name: getattr(instance, name) for name in self.base_fields})

    @property
    def changes(self) -> dict[str, Any]:
        return {name: self.cleaned_data[name] for name in self.changed_data}

"""The forms between choosing traffic and activation."""

from typing import Any

from django import forms

from apps.core.errors import TurnlightError
from apps.core.times import LATEST_TIME, to_iso
from apps.imports.models import DEFAULT_MESSAGE_LIMIT, Source
from apps.portal.sources.forms.base import ServiceForm, date_field, end_of, hidden_number, start_of


class SampleForm(ServiceForm):
    revision = hidden_number()
    start = date_field("From")
    end = date_field("To")

    def clean(self) -> None:
        start, end = self.cleaned_data.get("start"), self.cleaned_data.get("end")
        if not self.errors and bool(start) != bool(end):
            self.add_error("end" if start else "start", "Give both dates.")

    def body(self) -> dict[str, Any]:
        start, end = self.cleaned_data["start"], self.cleaned_data["end"]
        window = start and {"start": to_iso(start_of(start)), "end": to_iso(min(end_of(end), LATEST_TIME))}
        return {"revision": self.cleaned_data["revision"], "sample_window": window}

    def report_invalid(self, path: str, message: str) -> None:
        super().report_invalid("start" if path.startswith("sample_window") else path, message)


class ActivationForm(ServiceForm):
    revision = hidden_number()
    mapping_revision = hidden_number()
    operation_key = forms.CharField(widget=forms.HiddenInput)
    history = forms.ChoiceField(
        required=False, choices=[(name, name) for name in ("drafted", "all", "dates", "none")], initial="drafted"
    )
    start = date_field("From")
    end = date_field("To (today if empty)")
    unlimited = forms.BooleanField(required=False, label="No message limit")

    def clean(self) -> None:
        if self.cleaned_data.get("history") == "dates" and not (self.errors or self.cleaned_data["start"]):
            self.add_error("start", "Give the first day to import.")

    def body(self, source: Source) -> dict[str, Any]:
        data = self.cleaned_data
        history: dict[str, Any]
        match data["history"]:
            case "all":
                history = {"history_start": 0}
            case "dates":
                history = {"history_start": start_of(data["start"]), "history_end": data["end"] and end_of(data["end"])}
            case "none":
                history = {"history": False}
            case _:
                history = {name: getattr(source, name) for name in ("history", "history_start", "history_end")}
        return {name: data[name] for name in ("revision", "mapping_revision", "operation_key")} | history

    def message_limit(self) -> int | None:
        choice = self.cleaned_data["history"]
        lifted = choice == "all" or (choice == "dates" and self.cleaned_data["unlimited"])
        return None if lifted else DEFAULT_MESSAGE_LIMIT

    def field_for(self, error: TurnlightError) -> str | None:
        return "start" if error.code == "invalid_history" and self["history"].data == "dates" else None

    def explain(self, error: TurnlightError) -> str:
        if error.code == "invalid_history":
            return "The first day must be in 1970 or later, and not after today or the last day."
        return error.message


class ReviewForm(ActivationForm):
    """Names the sample and mapping that the person saw, so that nothing else is activated in their place."""

    sample_id = forms.CharField(widget=forms.HiddenInput)
    sample_digest = forms.CharField(widget=forms.HiddenInput)

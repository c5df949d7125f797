"""The forms of a source's page."""

from django import forms

from apps.core.errors import TurnlightError
from apps.portal.sources.forms.base import ServiceForm, hidden_number


class RevisionForm(ServiceForm):
    revision = hidden_number()


class MappingChoiceForm(RevisionForm):
    mapping_revision = hidden_number()


class DeletionForm(RevisionForm):
    lifecycle_revision = forms.IntegerField(widget=forms.HiddenInput, required=False)


class LimitForm(RevisionForm):
    message_limit = forms.IntegerField(label="Message limit", required=False)
    unlimited = forms.BooleanField(required=False, label="No limit: import all of the chosen history")

    def clean(self) -> None:
        if self.cleaned_data.pop("unlimited"):
            self.cleaned_data["message_limit"] = None
        elif not self.errors and self.cleaned_data["message_limit"] is None:
            self.add_error("message_limit", "Give a number of messages, or choose no limit.")

    def field_for(self, error: TurnlightError) -> str | None:
        return "message_limit" if error.code == "limit_too_low" else None


class RetryAllForm(RevisionForm):
    reason = forms.CharField(widget=forms.HiddenInput, required=False)
    append_late = forms.BooleanField(
        required=False,
        label="Add late messages at the end of their conversations",
        help_text="They then stand out of order. Without this, they stay held.",
    )


class RetryForm(MappingChoiceForm):
    preview_digest = forms.CharField(widget=forms.HiddenInput)


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class UploadForm(ServiceForm):
    file = forms.Field(
        label="Files",
        widget=_FilesInput({"data-keep": True}),
        error_messages={"required": "Choose at least one file."},
        help_text="An export from Braintrust, Langfuse or LangSmith, OTLP/JSON, or a chat log as JSON, JSON Lines or "
        "CSV. The format is recognised from the content. The same file twice adds nothing.",
    )
    date_order = forms.ChoiceField(
        label="What does 01/02/2026 mean in these files?",
        required=False,
        widget=forms.RadioSelect,
        choices={"day-first": "1 February: the day comes first", "month-first": "January 2: the month comes first"},
    )

    @property
    def asks_date_order(self) -> bool:
        return "date_order" in self.errors or bool(self["date_order"].data)

    def field_for(self, error: TurnlightError) -> str | None:
        return "date_order" if error.code in ("ambiguous_date", "wrong_date_order") else "file"

from typing import Any

from django import forms

from apps.conversations.turns import MAX_ID_LENGTH
from apps.privacy.policy import MAX_RETENTION_DAYS


class RetentionForm(forms.Form):
    days = forms.IntegerField(
        label="Days to keep",
        min_value=1,
        max_value=MAX_RETENTION_DAYS,
        required=False,
        help_text="Counted from a session's last message. Leave it empty to keep everything.",
    )


def _id_field(label: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput({"autocomplete": "off", "spellcheck": "false"})
    return forms.CharField(label=label, max_length=MAX_ID_LENGTH, required=False, help_text=help_text, widget=widget)


class IdsForm(forms.Form):
    user_id = _id_field("User id")
    session_id = _id_field("Session id", "Give either id, or both for one session of one user.")

    def clean(self) -> dict[str, Any]:
        if not (self.errors or any(self.cleaned_data.values())):
            self.add_error("user_id", "Give a user id, a session id, or both.")
        return self.cleaned_data

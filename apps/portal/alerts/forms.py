from django import forms

from apps.operations.models import NOTICE_KINDS
from apps.operations.notices.channels import MAX_ADDRESS_LENGTH


class KindsForm(forms.Form):
    kinds = forms.MultipleChoiceField(
        label="What it gets", choices=list(NOTICE_KINDS.items()), required=False, widget=forms.CheckboxSelectMultiple
    )


class ChannelForm(KindsForm):
    address = forms.CharField(
        label="E-mail address or webhook URL",
        max_length=MAX_ADDRESS_LENGTH,
        help_text="A Slack incoming webhook works as it is. A URL is kept secret, and never shown whole again.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    field_order = ["address", "kinds"]

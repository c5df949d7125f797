from django import forms
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator


class FirstAccountForm(forms.Form):
    username = UsernameField(
        max_length=150, validators=[UnicodeUsernameValidator()], widget=forms.TextInput({"autofocus": True})
    )
    password = forms.CharField(
        strip=False,
        validators=[validate_password],
        help_text="At least 8 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


class NameForm(forms.Form):
    name = forms.CharField(max_length=120, widget=forms.TextInput({"autocomplete": "off", "dir": "auto"}))

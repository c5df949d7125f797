from typing import Any

from django import forms
from django.contrib.auth import authenticate
from django.contrib.auth.forms import UsernameField
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.validators import UnicodeUsernameValidator
from django.http import HttpRequest


def _new_password(label: str) -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        validators=[validate_password],
        help_text="At least 8 characters.",
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


def _email(**options: Any) -> forms.EmailField:
    return forms.EmailField(label="E-mail address", max_length=254, **options)


class AccountForm(forms.Form):
    username = UsernameField(
        max_length=150, validators=[UnicodeUsernameValidator()], widget=forms.TextInput({"autofocus": True})
    )
    password = _new_password("Password")


class InvitedAccountForm(AccountForm):
    email = _email(required=False, help_text="Used only to reset a forgotten password.")


class ResetForm(forms.Form):
    email = _email(widget=forms.EmailInput({"autofocus": True}))


class ChoosePasswordForm(forms.Form):
    """In the shape that Django's reset view expects."""

    new_password = _new_password("New password")

    def __init__(self, user: Any, **options: Any) -> None:
        super().__init__(**options)
        self.user = user

    def save(self) -> Any:
        self.user.set_password(self.cleaned_data["new_password"])
        self.user.save(update_fields=["password"])
        return self.user


class ConfirmedForm(forms.Form):
    """A change that could give someone the account, so an open session is not enough. Wrong guesses are throttled."""

    password = forms.CharField(
        label="Current password", strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"})
    )

    def __init__(self, request: HttpRequest, name: str, **options: Any) -> None:
        data = request.POST if request.POST.get("change") == name else None
        super().__init__(data, auto_id=f"{name}-%s", **options)
        self.request = request

    def clean_password(self) -> None:
        username = self.request.user.get_username()
        if not authenticate(self.request, username=username, password=self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your current password.")


class PasswordForm(ConfirmedForm):
    new_password = _new_password("New password")


class EmailForm(ConfirmedForm):
    email = _email(required=False)
    field_order = ("email", "password")

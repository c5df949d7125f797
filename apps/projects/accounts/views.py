"""Signing in with a password, and looking after one."""

from typing import Any

from axes.utils import reset as forget_failures
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.views import LoginView, PasswordResetConfirmView
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters

from apps.core.errors import Conflict
from apps.projects.access import person
from apps.projects.accounts import single_sign_on
from apps.projects.accounts.forms import (
    AccountForm,
    ChoosePasswordForm,
    ConfirmedForm,
    EmailForm,
    PasswordForm,
    ResetForm,
)
from apps.projects.accounts.resets import TooManyRequests, request_reset
from apps.projects.accounts.sessions import sign_in
from apps.projects.accounts.throttling import client_of
from apps.projects.mail import can_mail_links
from apps.projects.services import create_first_account, first_account_token


class SignIn(LoginView):
    def get_context_data(self, **context: Any) -> dict[str, Any]:
        awaits_first_account = first_account_token() is not None
        return super().get_context_data(
            awaits_first_account=awaits_first_account, provider=single_sign_on.provider_name(), **context
        )

    def form_valid(self, form: Any) -> HttpResponse:
        self.request.session.clear_expired()
        return super().form_valid(form)


@never_cache
@sensitive_post_parameters("password")
def setup(request: HttpRequest, token: str) -> HttpResponse:
    expected = first_account_token()
    if expected is None:
        return redirect("home")
    if not constant_time_compare(token, expected):
        raise Http404
    form = AccountForm(request.POST or None)
    if not form.is_valid():
        return render(request, "registration/setup.html", {"form": form})
    try:
        sign_in(request, create_first_account(**form.cleaned_data))
    except Conflict:
        return redirect("login")
    return redirect("home")


@never_cache
def forgot_password(request: HttpRequest) -> HttpResponse:
    form, status = ResetForm(request.POST or None) if can_mail_links() else None, 200
    if form and form.is_valid():
        try:
            request_reset(form.cleaned_data["email"], client=client_of(request))
        except TooManyRequests as refusal:
            form.add_error(None, refusal.message)
            status = refusal.status
        else:
            messages.success(request, "If an account has that address, a link is on its way to it.")
            return redirect("login")
    return render(request, "registration/forgot.html", {"form": form}, status=status)


class ChoosePassword(PasswordResetConfirmView):
    form_class = ChoosePasswordForm  # type: ignore[assignment]
    template_name = "registration/choose.html"
    success_url = reverse_lazy("login")

    def form_valid(self, form: Any) -> HttpResponse:
        forget_failures(username=form.user.username)
        messages.success(self.request, "Your password is set. Sign in with it.")
        return super().form_valid(form)


@never_cache
@sensitive_post_parameters("password", "new_password")
@login_required
def account(request: HttpRequest) -> HttpResponse:
    user = person(request)
    password, connection = PasswordForm(request, "password"), ConfirmedForm(request, "provider")
    email = EmailForm(request, "email", initial={"email": user.email})
    if password.is_valid():
        user.set_password(password.cleaned_data["new_password"])
        user.save(update_fields=["password"])
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed, and your other browsers are signed out.")
        return redirect("account")
    if email.is_valid():
        user.email = email.cleaned_data["email"]
        user.save(update_fields=["email"])
        messages.success(request, "Your e-mail address is saved.")
        return redirect("account")
    identities = user.identities.filter(issuer=settings.TURNLIGHT_OIDC_ISSUER)
    if connection.is_valid():
        if "disconnect" in request.POST:
            identities.delete()
            messages.success(request, "Only your password signs you in now.")
            return redirect("account")
        single_sign_on.allow_connecting(request)
    context = {
        "password": password,
        "email": email,
        "connection": connection,
        "provider": single_sign_on.provider_name(),
        "is_connected": identities.exists(),
    }
    return render(request, "registration/account.html", context)

from typing import Any

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from apps.core.errors import Conflict, TurnlightError
from apps.projects.access import needs, project_page
from apps.projects.forms import FirstAccountForm, NameForm
from apps.projects.models import Project, Role
from apps.projects.services import create_first_account, create_key, create_project, first_account_token, revoke_key


class SignIn(LoginView):
    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(awaits_first_account=first_account_token() is not None, **context)


@never_cache
def setup(request: HttpRequest, token: str) -> HttpResponse:
    expected = first_account_token()
    if expected is None:
        return redirect("home")
    if not constant_time_compare(token, expected):
        raise Http404
    form = FirstAccountForm(request.POST or None)
    if not form.is_valid():
        return render(request, "registration/setup.html", {"form": form})
    try:
        login(request, create_first_account(**form.cleaned_data))
    except Conflict:
        return redirect("login")
    return redirect("home")


@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    assert isinstance(request.user, User)
    form = NameForm(request.POST or None)
    if form.is_valid():
        try:
            return redirect("dashboard", create_project(name=form.cleaned_data["name"], owner=request.user).slug)
        except TurnlightError as error:
            form.add_error("name", error.message)
    return render(request, "projects/new.html", {"form": form})


@never_cache
@project_page
@needs(Role.OWNER)
def api_keys(request: HttpRequest, project: Project) -> HttpResponse:
    form, new_key = NameForm(request.POST or None), None
    if form.is_valid():
        form, new_key = NameForm(), create_key(project, name=form.cleaned_data["name"])
    template = "projects/keys.html#keys" if request.POST and "HX-Request" in request.headers else "projects/keys.html"
    return render(request, template, {"form": form, "new_key": new_key, "keys": project.api_keys.all()})


@require_POST
@project_page
@needs(Role.OWNER)
def revoke_api_key(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    key = get_object_or_404(project.api_keys, pk=pk)
    revoke_key(key)
    messages.success(request, f"The key {key.prefix}… no longer works.")
    return redirect("api-keys", project.slug)

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from apps.core.errors import TurnlightError
from apps.projects.access import needs, person, project_page
from apps.projects.models import ApiKey, Project, Role
from apps.projects.services import create_key, create_project, may_create_projects, revoke_key


class NameForm(forms.Form):
    name = forms.CharField(max_length=120, widget=forms.TextInput({"autocomplete": "off", "dir": "auto"}))


class KeyForm(NameForm):
    scope = forms.ChoiceField(
        label="Access",
        choices=[
            (ApiKey.Scope.FULL, "Full: read and change everything"),
            (ApiKey.Scope.LIMITED, "Limited: only send messages, outcomes and learnings"),
        ],
        initial=ApiKey.Scope.FULL,
        widget=forms.RadioSelect,
        help_text="Give your agent a limited key. If it leaks, no conversation can be read with it.",
    )


@login_required
def new_project(request: HttpRequest) -> HttpResponse:
    if not may_create_projects(person(request)):
        return render(request, "403.html", status=403)
    form = NameForm(request.POST or None)
    if form.is_valid():
        try:
            return redirect("dashboard", create_project(name=form.cleaned_data["name"], owner=person(request)).slug)
        except TurnlightError as error:
            form.add_error("name", error.message)
    return render(request, "projects/new.html", {"form": form})


@never_cache
@project_page
@needs(Role.OWNER)
def api_keys(request: HttpRequest, project: Project) -> HttpResponse:
    form, new_key = KeyForm(request.POST or None), None
    if form.is_valid():
        form, new_key = KeyForm(), create_key(project, **form.cleaned_data)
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

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST

from apps.core.errors import Conflict, Expired
from apps.projects.access import needs, person, project_page
from apps.projects.accounts.forms import InvitedAccountForm
from apps.projects.accounts.sessions import sign_in
from apps.projects.accounts.single_sign_on import provider_name
from apps.projects.mail import can_mail_links
from apps.projects.models import Project, Role
from apps.projects.team import invitations
from apps.projects.team.members import change_role, last_owner, remove_member


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role, initial=Role.VIEWER)


class InvitationForm(RoleForm):
    email = forms.EmailField(label="E-mail address", max_length=254, widget=forms.EmailInput({"autocomplete": "off"}))
    field_order = ("email", "role")


@never_cache
@require_http_methods(["GET", "HEAD", "POST"])
@project_page
@needs(write=Role.OWNER)
def members(request: HttpRequest, project: Project) -> HttpResponse:
    form, sent = InvitationForm(request.POST or None), None
    if form.is_valid():
        try:
            form, sent = InvitationForm(), _invite(request, project, **form.cleaned_data)
        except Conflict as refusal:
            form.add_error(None, refusal.message)
    context = {
        "form": form,
        "sent": sent,
        "mails": can_mail_links(),
        "days": invitations.LIFETIME.days,
        "roles": Role.choices,
        "members": project.members.select_related("user").order_by("user__username"),
        "last_owner": last_owner(project),
        "invitations": project.invitations.open(),
    }
    in_place = request.POST and "HX-Request" in request.headers
    return render(request, "projects/members.html#members" if in_place else "projects/members.html", context)


def _invite(request: HttpRequest, project: Project, **fields: Any) -> dict[str, Any]:
    path = invitations.invite(project, sender=person(request), **fields)
    if can_mail_links() and invitations.mail_invitation(project, path, sender=person(request), **fields):
        return fields
    # This link goes back to the owner who asked, so their own Host header can mislead nobody else.
    return fields | {"link": request.build_absolute_uri(settings.TURNLIGHT_PUBLIC_URL + path)}


@require_POST
@project_page
@needs(Role.OWNER)
def set_role(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    member, form = get_object_or_404(project.members, pk=pk), RoleForm(request.POST)
    if not form.is_valid():
        messages.error(request, "Choose viewer, editor or owner.")
        return redirect("members", project.slug)
    try:
        change_role(member, role := form.cleaned_data["role"])
        messages.success(request, f"{member.user} now has the {role} role.")
    except Conflict as refusal:
        messages.error(request, refusal.message)
    return redirect("members", project.slug)


@require_POST
@project_page
@needs(Role.OWNER)
def remove(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    return _remove(request, project, pk=pk)


@require_POST
@project_page
@needs(write=Role.VIEWER)
def leave(request: HttpRequest, project: Project) -> HttpResponse:
    return _remove(request, project, user=request.user)


def _remove(request: HttpRequest, project: Project, **which: Any) -> HttpResponse:
    member = get_object_or_404(project.members, **which)
    try:
        remove_member(member)
    except Conflict as refusal:
        messages.error(request, refusal.message)
        return redirect("members", project.slug)
    if member.user == request.user:
        messages.success(request, f"You have left {project}.")
        return redirect("home")
    messages.success(request, f"{member.user} is no longer a member.")
    return redirect("members", project.slug)


@require_POST
@project_page
@needs(Role.OWNER)
def withdraw(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    invitations.withdraw(invitation := get_object_or_404(project.invitations, pk=pk))
    messages.success(request, f"The link for {invitation.email} no longer works.")
    return redirect("members", project.slug)


@never_cache
@sensitive_post_parameters("password")
@require_http_methods(["GET", "HEAD", "POST"])
def join(request: HttpRequest, token: str) -> HttpResponse:
    """Opening the link changes nothing, since mail scanners open links too."""
    try:
        invitation = invitations.find_invitation(token)
        form = InvitedAccountForm(request.POST or None, initial={"email": invitation.email})
        user = request.user if isinstance(request.user, User) else None
        if request.method == "POST" and (user or form.is_valid()):
            try:
                if user:
                    invitations.accept(invitation, user)
                else:
                    sign_in(request, invitations.accept_with_new_account(invitation, **form.cleaned_data))
                return redirect("dashboard", invitation.project.slug)
            except Conflict as refusal:
                if not user:
                    form.add_error("username", refusal.message)
    except Expired as refusal:
        return render(request, "registration/refused.html", {"title": "Link not valid", "why": refusal}, status=410)
    context = {
        "invitation": invitation,
        "form": form,
        "is_member": user and invitation.project.members.filter(user=user).exists(),
        "provider": provider_name(),
    }
    return render(request, "registration/join.html", context)

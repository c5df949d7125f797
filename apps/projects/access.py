"""The one way a page gets its project, and the one place that checks a person's role in it."""

from collections.abc import Callable
from functools import wraps
from typing import Any, NamedTuple

from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import render

from apps.core.errors import NotFound
from apps.projects.models import Member, Project, Role


class Needs(NamedTuple):
    read: Role
    """For GET and HEAD."""

    write: Role


_USUAL = Needs(Role.VIEWER, Role.EDITOR)


def needs[View: Callable[..., Any]](read: Role = _USUAL.read, *, write: Role | None = None) -> Callable[[View], View]:
    """For a `project_page` that differs from the usual, which is that viewers read and editors write.

    It may stand anywhere among the view's decorators.
    """

    def mark(view: View) -> View:
        view.needs = Needs(read, write or (read if read.covers(_USUAL.write) else _USUAL.write))  # type: ignore[attr-defined]
        return view

    return mark


def needs_of(view: Callable[..., Any]) -> Needs:
    return getattr(view, "needs", _USUAL)


def project_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For URLs under `p/<slug:project>/`: needs a member, and passes the project as the second argument.

    Templates find `request.project`, `request.role`, `request.can_edit` and `request.is_owner`.
    """

    @wraps(view)
    def guarded(request: HttpRequest, project: str, **arguments: Any) -> HttpResponseBase:
        assert request.resolver_match
        found, role = _membership(person(request), project)
        vars(request).update(project=found, role=role, can_edit=role.covers(Role.EDITOR), is_owner=role == Role.OWNER)
        declared = needs_of(request.resolver_match.func)
        if not role.covers(needed := declared.read if request.method in ("GET", "HEAD") else declared.write):
            return render(request, "projects/forbidden.html", {"needed": needed}, status=403)
        try:
            return view(request, found, **arguments)
        except NotFound as error:
            raise Http404(error.message) from None

    return login_required(guarded)


def person(request: HttpRequest) -> User:
    """In a view that needs someone to be signed in."""
    assert isinstance(request.user, User)
    return request.user


def _membership(user: User, slug: str) -> tuple[Project, Role]:
    """To an outsider, a project that exists looks like one that does not."""
    if user.is_superuser:
        if project := Project.objects.filter(slug=slug).first():
            return project, Role.OWNER
    elif member := Member.objects.filter(user=user, project__slug=slug).select_related("project").first():
        return member.project, Role(member.role)
    raise Http404

"""The one way a page gets its project."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.decorators import login_required
from django.http import Http404, HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404

from apps.core.errors import NotFound
from apps.projects.models import Project


def project_page(view: Callable[..., HttpResponseBase]) -> Callable[..., HttpResponseBase]:
    """For URLs under `p/<slug:project>/`: needs a member, and passes the project as the second argument.

    Templates find it as `request.project`.
    """

    @wraps(view)
    def guarded(request: HttpRequest, project: str, **arguments: Any) -> HttpResponseBase:
        found = get_object_or_404(Project.objects.visible_to(request.user), slug=project)
        request.project = found  # type: ignore[attr-defined]
        try:
            return view(request, found, **arguments)
        except NotFound as error:
            raise Http404(error.message) from None

    return login_required(guarded)

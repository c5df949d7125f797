from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from apps.conversations.barring import cutoff_of
from apps.core.errors import TurnlightError
from apps.evaluation.sessions.listing import get_session
from apps.portal.privacy.forms import IdsForm, RetentionForm
from apps.portal.sources.attention import missing_worker
from apps.portal.sources.pages import go
from apps.privacy import erasure, policy
from apps.privacy.models import Purge
from apps.projects.access import needs, project_page
from apps.projects.models import Project, Role

ERASURES_SHOWN = 20


@require_GET
@needs(Role.OWNER)
@project_page
def privacy(request: HttpRequest, project: Project) -> HttpResponse:
    return _page(request, project)


@require_POST
@needs(Role.OWNER)
@project_page
def masking(request: HttpRequest, project: Project) -> HttpResponse:
    policy.set_masking(project, is_on := request.POST.get("masking") != "off")
    messages.success(
        request, "Masking is on." if is_on else "Masking is off. The model now sees text as it was written."
    )
    return go(request, "privacy")


@require_POST
@needs(Role.OWNER)
@project_page
def retention(request: HttpRequest, project: Project) -> HttpResponse:
    if not (form := RetentionForm(request.POST)).is_valid():
        return _page(request, project, retention_form=form)
    days = form.cleaned_data["days"]
    try:
        policy.set_retention(project, days, confirm="confirm" in request.POST)
    except policy.WouldDelete as refusal:
        shortening = {"days": days, "cutoff": cutoff_of(days), "extent": refusal.extent}
        return _page(request, project, retention_form=form, shortening=shortening)
    messages.success(
        request, f"Sessions are kept for {days:,} day{'s' * (days > 1)}." if days else "Everything is kept."
    )
    return go(request, "privacy")


@never_cache
@require_POST
@needs(Role.OWNER)
@project_page
def erase(request: HttpRequest, project: Project) -> HttpResponse:
    if not (form := IdsForm(request.POST)).is_valid():
        return _page(request, project, ids_form=form)
    if "lift" not in request.POST:
        return _erase(request, project, form.cleaned_data, ids_form=form)
    try:
        erasure.lift_erasure(project, **form.cleaned_data)
    except TurnlightError as error:
        form.add_error(None, error.message)
        return _page(request, project, ids_form=form)
    messages.success(request, "New conversations under that id are accepted again.")
    return go(request, "privacy")


@never_cache
@require_http_methods(["GET", "POST"])
@needs(Role.OWNER)
@project_page
def erase_from_transcript(request: HttpRequest, project: Project, pk: int, whole_user: bool) -> HttpResponse:
    session = get_session(project, pk)
    return _erase(
        request, project, {"user_id": session.user_id, "session_id": "" if whole_user else session.session_id}
    )


def _erase(request: HttpRequest, project: Project, ids: dict[str, str], **context: Any) -> HttpResponse:
    if "confirm" not in request.POST:
        return _page(request, project, erasing={**ids, "extent": erasure.preview_erasure(project, **ids)}, **context)
    started = erasure.erase(project, **ids)
    messages.success(request, f"The {started.subject} is being erased, as erasure {started.pk} below.")
    return go(request, "privacy")


def _page(request: HttpRequest, project: Project, **context: Any) -> HttpResponse:
    chosen, erasures = policy.policy_of(project), list(project.erasures.all()[:ERASURES_SHOWN])
    is_running = any(each.status == "running" for each in erasures)
    usual = {
        "policy": chosen,
        "cutoff": chosen.retention_days and cutoff_of(chosen.retention_days),
        "retention_form": RetentionForm(initial={"days": chosen.retention_days}),
        "ids_form": IdsForm(),
        "erasures": erasures,
        "is_running": is_running,
        "purge": Purge.objects.filter(project=project).first(),
        "missing_worker": (is_running or chosen.retention_days) and missing_worker(),
    }
    return render(request, "privacy/page.html", usual | context)

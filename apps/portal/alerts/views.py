from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from apps.core.errors import TurnlightError
from apps.operations.models import NOTICE_KINDS, Channel, Watch, get_channel
from apps.operations.notices.channels import choose_kinds, create_channel, is_silent, remove_channel
from apps.operations.notices.delivery import send_test
from apps.operations.notices.mail import NO_MAIL_SERVER
from apps.portal.alerts.digest import compose_digest
from apps.portal.alerts.forms import ChannelForm, KindsForm
from apps.portal.sources.attention import missing_worker
from apps.projects.access import project_page
from apps.projects.models import Project

PER_PAGE = 25


@require_GET
@project_page
def incidents(request: HttpRequest, project: Project) -> HttpResponse:
    listed = project.incidents.order_by(F("resolved_at").desc(nulls_first=True), "-id")
    context = {
        "page": Paginator(listed, PER_PAGE).get_page(request.GET.get("page")),
        "watch": Watch.objects.filter(project=project).first(),
        "has_channels": project.channels.exists(),
        "missing_worker": missing_worker(),
    }
    return render(request, "alerts/incidents.html", context)


@require_GET
@project_page
def digest(request: HttpRequest, project: Project) -> HttpResponse:
    return render(request, "alerts/digest.html", {"digest": compose_digest(project)})


@never_cache
@project_page
def channels(request: HttpRequest, project: Project) -> HttpResponse:
    blank = ChannelForm(initial={"kinds": list(NOTICE_KINDS)})
    form, added = ChannelForm(request.POST) if request.POST else blank, None
    if form.is_valid():
        address = form.cleaned_data["address"]
        type = Channel.Type.EMAIL if "@" in address and "://" not in address else Channel.Type.WEBHOOK
        try:
            form, added = blank, create_channel(project, type=type, **form.cleaned_data)
        except TurnlightError as error:
            form.add_error("address", error.message)
    context = {
        "form": form,
        "added": added,
        "channels": [
            (each, [NOTICE_KINDS[kind] for kind in each.kinds], KindsForm(initial=vars(each), auto_id=f"%s-{each.pk}"))
            for each in project.channels.all()
        ],
        "silent": is_silent(project),
        "no_mail_server": "" if settings.TURNLIGHT_SENDS_MAIL else NO_MAIL_SERVER,
        "has_links": bool(settings.TURNLIGHT_PUBLIC_URL),
    }
    in_place = request.POST and "HX-Request" in request.headers
    return render(request, "alerts/channels.html#channels" if in_place else "alerts/channels.html", context)


@require_POST
@project_page
def change_channel(request: HttpRequest, project: Project, id: int) -> HttpResponse:
    channel = choose_kinds(get_channel(project, id), request.POST.getlist("kinds"))
    messages.success(request, f"Saved what {channel.label} gets.")
    return redirect("alert-channels", project.slug)


@require_POST
@project_page
def test_channel(request: HttpRequest, project: Project, id: int) -> HttpResponse:
    channel = get_channel(project, id)
    if error := send_test(channel).error:
        messages.error(request, f"The test did not reach {channel.label}. {error}")
    else:
        messages.success(request, f"The test was sent to {channel.label}.")
    return redirect("alert-channels", project.slug)


@require_POST
@project_page
def remove(request: HttpRequest, project: Project, id: int) -> HttpResponse:
    channel = get_channel(project, id)
    remove_channel(channel)
    messages.success(request, f"{channel.label} gets no more notices.")
    return redirect("alert-channels", project.slug)

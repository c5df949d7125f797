from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

from apps.conversations.models import Session, Turn
from apps.evaluation.judging.on_demand import grade_now
from apps.evaluation.ledger import Ledger
from apps.evaluation.sessions.filters import Position
from apps.evaluation.sessions.listing import SessionList, get_session
from apps.evaluation.sessions.transcript import Line, Transcript, verdicts_of
from apps.portal.fragments import render_page, wants_fragment
from apps.portal.sessions.address import Address
from apps.portal.sessions.matches import first_match
from apps.projects.access import project_page
from apps.projects.models import Project
from apps.streams.services import trace_url

PART_SIZE = 60
MOST_VERDICTS = 20


@require_safe
@project_page
def session(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    """Shows the part that holds `?message=`, or else the search's first match, or else the start."""
    found, address = get_session(project, pk), Address(request.GET)
    transcript, query = Transcript(found), address.filters.get("q", "")
    ids = transcript.ids
    wanted = request.GET.get("message")
    if wanted is None and query and len(ids) > PART_SIZE:
        wanted = str(first_match(found, query))
    start = next((number for number, id in enumerate(ids) if str(id) == wanted), 0) // PART_SIZE * PART_SIZE
    end = start + PART_SIZE
    # A part that is loaded into the page has a neighbour there already, on the side it was asked from.
    side = request.GET.get("side") if wants_fragment(request) else None
    context = {
        **_lines(found, transcript.lines(ids[start:end]), address),
        "earlier": {"count": start, "id": ids[start - 1]} if start and side != "later" else None,
        "later": {"count": len(ids) - end, "id": ids[end], "last": ids[-1]}
        if ids[end:] and side != "earlier"
        else None,
    }
    if not wants_fragment(request):
        context |= _verdicts(found) | {"corrections": transcript.corrections, "shown": ids[start:end]}
    return render_page(request, "sessions/session.html", context, fragment="sessions/_part.html")


@require_safe
@project_page
def whole_message(request: HttpRequest, project: Project, pk: int, message: int) -> HttpResponse:
    transcript = Transcript(get_session(project, pk))
    if message not in transcript.ids:
        raise Http404
    context = _lines(transcript.session, transcript.lines([message]), Address(request.GET)) | {"whole": True}
    return render_page(request, "sessions/message.html", context, fragment="sessions/_part.html")


@require_safe
@project_page
def step(request: HttpRequest, project: Project, pk: int, older: bool) -> HttpResponse:
    """Goes to the neighbour in the filtered list, which is looked for only when someone wants it."""
    here, address = get_session(project, pk), Address(request.GET)
    found = SessionList(project, address.filters).positions(1, beyond=Position(here.dated_at, pk), older=older)
    if not found:
        messages.info(request, f"This is the {'last' if older else 'first'} session of the list.")
    return redirect(f"{reverse('session', args=[project.slug, found[0].pk if found else pk])}?{address.page_query}")


@require_safe
@project_page
def trace(request: HttpRequest, project: Project, pk: int, turn: int) -> HttpResponse:
    if not (url := _trace_url(get_object_or_404(get_session(project, pk).turns, pk=turn))):
        raise Http404
    return redirect(url)


@require_safe
@project_page
def judge_call(request: HttpRequest, project: Project, pk: int, call: int) -> HttpResponse:
    found = get_session(project, pk)
    context = {"session": found, "call": get_object_or_404(found.judge_calls, pk=call)}
    return render_page(request, "sessions/call.html", context, fragment="sessions/call.html#drawer")


@require_POST
@project_page
def grade(request: HttpRequest, project: Project, pk: int) -> HttpResponse:
    found = get_session(project, pk)
    reviewed = grade_now(found, keep_to_sampling=True)
    if reviewed.problem:
        stage = "The session has its verdict, but the rest was not judged." if reviewed.verdict else "Not graded."
        messages.error(request, f"{stage} {reviewed.problem.message}")
    elif found.reported:
        messages.info(request, "This session's outcome was reported, and stands in for the judge's verdict.")
    elif reviewed.verdict and not reviewed.verdict.outcome_of_id:
        messages.success(request, "Graded. This session is outside the sample, so its verdict is in no rate.")
    elif reviewed.is_fresh:
        messages.success(request, "Graded.")
    else:
        messages.info(request, "This judge graded these messages within the last day, so its verdict stands.")
    if wants_fragment(request):
        return HttpResponseClientRefresh()
    return redirect("session", project.slug, pk)


def _verdicts(session: Session) -> dict[str, Any]:
    verdicts = list(verdicts_of(session)[: MOST_VERDICTS + 1])
    counted = verdicts.pop(0) if verdicts and verdicts[0].outcome_of_id else None
    return {
        "session": session,
        "state": Ledger(session.project_id).state_of(session),
        "verdict": counted,
        "other_verdicts": verdicts,
        "assessment": getattr(session, "assessment", None),
    }


def _lines(session: Session, lines: list[Line], address: Address) -> dict[str, Any]:
    # One turn tells whether its source has pages for traces; the address of each is worked out when it is followed.
    sample = {line.turn.channel: line.turn for line in lines if line.turn.channel and line.turn.trace_id}
    return {
        "session": session,
        "address": address,
        "query": address.filters.get("q", ""),
        "lines": lines,
        "whole": False,
        "linked_channels": {channel for channel, turn in sample.items() if _trace_url(turn)},
    }


def _trace_url(turn: Turn) -> str | None:
    return trace_url(turn.project_id, turn.channel, turn.trace_id, turn.origin)

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from apps.core import jsontext
from apps.evaluation.ledger import Ledger
from apps.evaluation.sessions.filters import OF_VERDICT
from apps.evaluation.sessions.listing import MOST_MATCHES_COUNTED, SessionList, described
from apps.evaluation.sessions.spreadsheet import csv_chunks
from apps.portal.fragments import render_page
from apps.portal.sessions.address import Address
from apps.portal.sessions.matches import excerpts
from apps.portal.sessions.menu import selects
from apps.projects.access import project_page
from apps.projects.models import Project
from apps.search.finding import MAX_QUERY_LENGTH

PAGE_SIZE = 50
SEGMENTS = {None: "All", "failure": "Failures", "success": "Successes"}


@require_safe
@project_page
def sessions(request: HttpRequest, project: Project) -> HttpResponse:
    address = Address(request.GET)
    listed = SessionList(project, address.filters)
    page = _page(listed, address)
    ledger, query = Ledger(project.pk), address.filters.get("q", "")
    found = excerpts(page["sessions"], query) if query else {}
    context = {
        **page,
        "address": address,
        "rows": [(session, ledger.state_of(session), found.get(session.pk)) for session in page["sessions"]],
        "chips": address.chips(project),
        "segments": [
            (label, address.query(verdict=value), address.filters.get("verdict") == value)
            for value, label in SEGMENTS.items()
        ],
        "search": listed.search,
        "leaves_out_holdouts": "holdout" not in address.filters and bool(address.filters.keys() & OF_VERDICT),
        "kept_by_search": address.hidden_fields(without=("q",)),
        "max_query_length": MAX_QUERY_LENGTH,
        "is_empty_project": not page["sessions"] and not project.sessions.exists(),
    }
    return render_page(request, "sessions/list.html", context, fragment="sessions/list.html#results")


@require_safe
@project_page
def count(request: HttpRequest, project: Project) -> HttpResponse:
    """Asked for after the page is shown, since it may have to read every session."""
    total = SessionList(project, Address(request.GET).filters).count()
    return render(request, "sessions/_count.html", {"total": total, "most": MOST_MATCHES_COUNTED})


@require_safe
@project_page
def choices(request: HttpRequest, project: Project) -> HttpResponse:
    address = Address(request.GET)
    offered = selects(project, address)
    kept = address.hidden_fields(without=("from", "to", *(select.name for select in offered)))
    return render(request, "sessions/_choices.html", {"address": address, "selects": offered, "kept": kept})


@require_safe
@project_page
def export(request: HttpRequest, project: Project, kind: str) -> HttpResponseBase:
    address = Address(request.GET)
    if address.problems:
        reasons = " ".join(f"{name}: {message}" for name, message in address.problems.items())
        return HttpResponseBadRequest(f"Nothing was exported. {reasons}", content_type="text/plain; charset=utf-8")
    listed = SessionList(project, address.filters)
    if kind == "csv":
        response = StreamingHttpResponse(csv_chunks(listed), content_type="text/csv; charset=utf-8")
    else:
        lines = (jsontext.encode(session) + b"\n" for session in listed.export())
        response = StreamingHttpResponse(lines, content_type="application/x-ndjson")
    response["Content-Disposition"] = f'attachment; filename="{project.slug}-sessions.{kind}"'
    return response


def _page(listed: SessionList, address: Address) -> dict[str, Any]:
    """A page that would reach back past the newest session is the first page."""
    cursor, before = address.paging.get("cursor"), address.paging.get("before")
    if before and len(newer := listed.positions(PAGE_SIZE + 1, beyond=before, older=False)) > PAGE_SIZE:
        page, has_newer, has_older = newer[PAGE_SIZE - 1 :: -1], True, True
    else:
        found = listed.positions(PAGE_SIZE + 1, beyond=cursor)
        page, has_newer, has_older = found[:PAGE_SIZE], bool(cursor), len(found) > PAGE_SIZE
    return {
        "sessions": described([position.pk for position in page]),
        "newer": address.query(before=page[0] if page else cursor) if has_newer else None,
        "older": address.query(cursor=page[-1]) if has_older else None,
        "total": None if has_newer or has_older else len(page),
    }

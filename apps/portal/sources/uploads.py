"""Files for a `file` source, before or after its activation."""

import time
from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from apps.connections.models import Kind
from apps.core.bodies import allow_upload
from apps.core.serializers import validated
from apps.imports.intake import upload_file
from apps.imports.models import Source, SourceState
from apps.portal.fragments import wants_fragment
from apps.portal.sources.forms.running import UploadForm
from apps.portal.sources.pages import go, posted, show_form, source_page
from apps.portal.sources.wizard.steps import start_sample
from apps.projects.access import needs
from apps.projects.models import Role
from apps.streams.models import Stream, Upload
from apps.streams.serializers import UploadInput

SHOWN = 10
_MOST_LISTED = 1_000


def recent_uploads(stream: Stream, *, limit: int = SHOWN) -> dict[str, Any]:
    if stream.connection.provider != Kind.FILE:
        return {}
    # A file that was refused whole left nothing, and the form has said why.
    uploads = stream.uploads.filter(Q(error="") | Q(records__gt=0)).order_by("-id")
    return {"uploads": list(uploads[:limit]), "upload_count": uploads.count(), "now": time.time()}


@csrf_exempt
@source_page(draft=None)
@needs(Role.EDITOR)
def uploads(request: HttpRequest, source: Source) -> HttpResponse:
    """The CSRF check writes the files to disk, so it waits until the sender is known to have the right."""
    if source.stream.connection.provider != Kind.FILE:
        raise Http404
    allow_upload(request)
    return _uploads(request, source)


@csrf_protect
def _uploads(request: HttpRequest, source: Source) -> HttpResponse:
    stream = source.stream
    if wants_fragment(request) and request.method == "GET":
        return render(request, "sources/_uploads.html", {"source": source, **recent_uploads(stream)})
    form = UploadForm(posted(request), request.FILES or None)
    if form.is_valid():
        stored = _store(source, form)
        if not form.errors:
            if source.state == SourceState.DRAFT:
                return start_sample(request, source)
            records, new = sum(each.records for each in stored), sum(each.new_records for each in stored)
            messages.success(request, f"Records read: {records:,}, of which {new:,} are new or changed.")
            return go(request, "source", source.pk)
    listed = recent_uploads(stream, limit=SHOWN if wants_fragment(request) else _MOST_LISTED)
    return show_form(request, "sources/uploads.html", form, source=source, upload_form=form, **listed)


def _store(source: Source, form: UploadForm) -> list[Upload]:
    """A file that is refused does not cost the others."""
    stored, order = [], form.cleaned_data["date_order"]
    for file in form.cleaned_data["file"]:
        with form.reporting():
            body = validated(UploadInput, {"file": file, **({"date_order": order} if order else {})})
            stored.append(upload_file(source, file.file, name=file.name, date_order=body.get("date_order")))
    return stored

"""Mapping stored records again: chosen ones after a preview, all that are held, or all there are."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from rest_framework.exceptions import ValidationError

from apps.core.errors import TurnlightError
from apps.core.serializers import validated
from apps.imports import serializers as schemas
from apps.imports.held import held_records, plan_retry, reason_for, retry_held
from apps.imports.mapping.replays import start_replay
from apps.imports.models import Replay, Source
from apps.imports.status import record_counts
from apps.portal.sources.forms.running import RetryAllForm, RetryForm, RevisionForm
from apps.portal.sources.pages import go, posted, show_form, source_page
from apps.portal.sources.running.actions import done
from apps.projects.access import needs
from apps.projects.models import Role

_LATE = "late_message"


@source_page(draft=False)
@needs(Role.EDITOR)
def retry_all(request: HttpRequest, source: Source) -> HttpResponse:
    reason = (posted(request) or request.GET).get("reason", "").replace("\0", "")
    form = RetryAllForm(posted(request), initial={"revision": source.revision, "reason": reason})
    if form.is_valid():
        with form.reporting():
            start_replay(source, kind=Replay.Kind.RETRY, **validated(schemas.RetryAllInput, form.cleaned_data))
            return go(request, "source", source.pk)
    covered = held_records(source, reason=reason)
    return show_form(
        request,
        "sources/retry_all.html",
        form,
        source=source,
        reason=reason and reason_for(reason),
        total=covered.count(),
        late=covered.filter(reason=_LATE).count(),
    )


@source_page(draft=False)
@needs(Role.EDITOR)
def reimport(request: HttpRequest, source: Source) -> HttpResponse:
    form = RevisionForm(posted(request), initial={"revision": source.revision})
    if form.is_valid():
        with form.reporting():
            start_replay(source, kind=Replay.Kind.REIMPORT, **validated(schemas.LifecycleInput, form.cleaned_data))
            return go(request, "source", source.pk)
    counts = record_counts(source)
    return show_form(request, "sources/reimport.html", form, source=source, total=counts["read"] - counts["pending"])


@source_page(draft=False)
@needs(Role.EDITOR)
def retry(request: HttpRequest, source: Source) -> HttpResponse:
    """The address holds the selection. A GET previews it, and a POST does what the preview showed."""
    selection = {
        "revision": source.revision,
        "mapping_revision": source.mapping_revision,
        "record_ids": request.GET.getlist("record"),
        "append_late": "append_late" in request.GET,
    }
    form = RetryForm(posted(request))
    try:
        if form.is_valid():
            with form.reporting():
                result = retry_held(source, **validated(schemas.RetryInput, selection | form.cleaned_data))
                outcome = "Retried: {ready:,} ready, {held:,} still held, {excluded:,} excluded."
                return done(request, source, outcome.format(**result))
        body = validated(schemas.RetryInput, selection)
        plan = plan_retry(source, **{name: body[name] for name in selection}).describe()
    except (ValidationError, TurnlightError) as error:
        is_refusal = isinstance(error, TurnlightError)
        messages.error(request, str(error) if is_refusal else "Tick the records to retry, on one page at a time.")
        return go(request, "source-held", source.pk)
    for record in plan["records"]:
        record["reasons"] = [reason_for(code) for code in record["errors"]]
    offers_appending = selection["append_late"] or any(_LATE in record["errors"] for record in plan["records"])
    context = {"source": source, "plan": plan, "selection": selection, "offers_appending": offers_appending}
    return show_form(request, "sources/retry.html", form, **context)

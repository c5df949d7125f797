"""The last two steps: the sample as conversations, and activation."""

from typing import Any
from uuid import uuid4

from django.contrib import messages
from django.http import HttpRequest, HttpResponse

from apps.core.serializers import validated
from apps.core.times import DAY
from apps.imports.lifecycle import DEFAULT_HISTORY_SECONDS, activate_source
from apps.imports.models import DEFAULT_MESSAGE_LIMIT, Source
from apps.imports.serializers import ActivateInput
from apps.mappings.services import initialize_mapping, preview_mapping, validate_mapping
from apps.portal import formats
from apps.portal.sources.forms.setup import ActivationForm, ReviewForm
from apps.portal.sources.pages import go, posted, show_form, source_page
from apps.portal.sources.uploads import recent_uploads
from apps.portal.sources.wizard import findings
from apps.portal.sources.wizard.steps import ACTIVATE, REVIEW, SAMPLE, Draft, step_list
from apps.projects.access import needs
from apps.projects.models import Role
from apps.streams.sampling.services import get_sample


@source_page(draft=True)
@needs(Role.EDITOR)
def review(request: HttpRequest, source: Source) -> HttpResponse:
    stream, draft = source.stream, Draft(source)
    if not (draft.sample and draft.is_reviewable):
        return go(request, SAMPLE, source.pk)
    if request.method == "POST":
        return _decide(request, draft)
    result = preview_mapping(stream, expected_revision=draft.mapping.revision, sample=draft.sample)
    seen = {"sample_id": draft.sample.pk, "sample_digest": result["sample_digest"]}
    return show_form(
        request,
        "sources/review.html",
        ReviewForm(initial=_revisions(draft) | seen),
        **_context(request, draft, REVIEW),
        **recent_uploads(stream),
        result=result,
        conversations=findings.conversations(result),
        held=findings.reasons(result, "held"),
        excluded=findings.reasons(result, "excluded"),
        warnings=findings.warnings(result, draft.mapping),
        rules=findings.explained_rules(draft.mapping),
    )


def _decide(request: HttpRequest, draft: Draft) -> HttpResponse:
    """A refusal means that the page is no longer what there is, so it is shown afresh with the reason."""
    source, form = draft.source, ReviewForm(request.POST)
    if form.is_valid():
        with form.reporting():
            seen = form.cleaned_data
            sample = get_sample(source.stream.project, seen["sample_id"], stream=source.stream)
            if "propose" in request.POST:
                initialize_mapping(source.stream, expected_revision=seen["mapping_revision"], sample=sample)
                return go(request, REVIEW, source.pk)
            validate_mapping(
                source.stream,
                expected_revision=seen["mapping_revision"],
                sample=sample,
                sample_digest=seen["sample_digest"],
            )
            return go(request, ACTIVATE, source.pk) if "choose" in request.POST else _activate(request, source, form)
    messages.error(request, " ".join(str(error) for errors in form.errors.values() for error in errors))
    return go(request, REVIEW, source.pk)


@source_page(draft=True)
@needs(Role.EDITOR)
def activate(request: HttpRequest, source: Source) -> HttpResponse:
    draft = Draft(source)
    if draft.step != ACTIVATE:
        return go(request, draft.step, source.pk)
    form = ActivationForm(posted(request), initial=_revisions(draft))
    if form.is_valid():
        with form.reporting():
            return _activate(request, source, form)
    return show_form(request, "sources/activate.html", form, **_context(request, draft, ACTIVATE))


def _activate(request: HttpRequest, source: Source, form: ActivationForm) -> HttpResponse:
    activate_source(source, **validated(ActivateInput, form.body(source)), message_limit=form.message_limit())
    return go(request, "source", source.pk)


def _revisions(draft: Draft) -> dict[str, Any]:
    stream = draft.source.stream
    return {"revision": stream.revision, "mapping_revision": draft.mapping.revision, "operation_key": uuid4().hex}


def _context(request: HttpRequest, draft: Draft, step: str) -> dict[str, Any]:
    source = draft.source
    return {
        "source": source,
        "draft": draft,
        "steps": step_list(request, step, draft=draft),
        "drafted_history": _drafted_history(source),
        "message_limit": DEFAULT_MESSAGE_LIMIT,
        "stored": None if source.stream.connection.is_pulled else source.stream.records.count(),
    }


def _drafted_history(source: Source) -> str:
    """The default, unless a history draft was saved through the API. Empty for no history."""
    start, end, days = source.history_start, source.history_end, DEFAULT_HISTORY_SECONDS // DAY
    if not source.history:
        return ""
    if start is None:
        return f"the last {days} days" if end is None else f"the {days} days before {formats.moment(end)}"
    return f"history from {formats.moment(start)} to {'now' if end is None else formats.moment(end)}"

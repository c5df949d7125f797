"""Held and excluded records, and the evidence for each."""

import json
from typing import Any, NamedTuple

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe
from rest_framework.exceptions import ValidationError

from apps.connections.providers.records import Record
from apps.core import jsontext
from apps.core.serializers import validated
from apps.imports.held import evidence_of, held_records, reason_counts, reason_for
from apps.imports.models import Source
from apps.imports.serializers import HeldQuery
from apps.mappings.engine.reasons import Reason
from apps.portal.sources.pages import source_page
from apps.streams.models import InboxRecord, State
from apps.streams.packing import unpack
from apps.streams.services import trace_url

_PAGE_SIZE = 50
_EXCERPT_LENGTH = 160
_LARGEST_EXCERPTED_BYTES = 2**20
_RECORD_TEXT = 200_000
_NEIGHBOUR_TEXT = 10_000


class Row(NamedTuple):
    record: InboxRecord
    reason: Reason
    excerpt: str


class Shown(NamedTuple):
    name: str
    id: str
    is_root: bool
    text: str
    left_out: int


@require_safe
@source_page(draft=False)
def records(request: HttpRequest, source: Source, state: State) -> HttpResponse:
    try:
        query = validated(HeldQuery, {name: request.GET[name] for name in ("cursor", "reason") if name in request.GET})
    except ValidationError:
        raise Http404 from None
    listed = held_records(source, reason=query["reason"], state=state)
    found = list(listed.filter(pk__gt=query["cursor"])[: _PAGE_SIZE + 1])
    page = found[:_PAGE_SIZE]
    small = InboxRecord.objects.filter(pk__in=[each.pk for each in page], size__lte=_LARGEST_EXCERPTED_BYTES)
    excerpts = {id: _excerpt(unpack(evidence)) for id, evidence in small.values_list("id", "evidence")}
    groups = reason_counts(source, state)
    context = {
        "source": source,
        "connection": source.stream.connection,
        "is_held": state == State.HELD,
        "groups": groups,
        "chosen": query["reason"],
        "reason": query["reason"] and reason_for(query["reason"]),
        "total": sum(group.records for group in groups if query["reason"] in ("", group.code)),
        "rows": [Row(each, reason_for(each.reason), excerpts.get(each.pk, "")) for each in page],
        "is_first_page": not query["cursor"],
        "next_cursor": page[-1].pk if len(found) > len(page) else None,
    }
    return render(request, "sources/records.html", context)


@require_safe
@source_page(draft=False)
def record(request: HttpRequest, source: Source, record_id: int) -> HttpResponse:
    stored = get_object_or_404(source.stream.records, pk=record_id)
    evidence = evidence_of(stored)
    related = evidence.pop("related_context")
    context = {
        "source": source,
        "connection": source.stream.connection,
        "record": stored,
        "is_held": stored.state == State.HELD,
        "reasons": [reason_for(code) for code in stored.errors],
        "unreadable": evidence["native"].get("unreadable"),
        "shown": _shown(evidence, _RECORD_TEXT),
        "neighbours": [_shown(span, _NEIGHBOUR_TEXT) for span in related["records"]],
        "has_more_neighbours": related["status"] == "partial",
        "trace_url": trace_url(source.project_id, source.pk, evidence["root_span_id"], evidence["id"]),
    }
    return render(request, "sources/record.html", context)


def _excerpt(record: Record) -> str:
    value: Any = record["native"].get("unreadable") or record["input"] or record["output"] or ""
    text = value if isinstance(value, str) else jsontext.encode(value).decode()
    parts = (record["span_attributes"].get("name"), text)
    return ": ".join(str(part)[:_EXCERPT_LENGTH] for part in parts if part)


def _shown(record: Record, length: int) -> Shown:
    text = json.dumps(record, indent=2, ensure_ascii=False)
    name = str(record["span_attributes"].get("name") or "")
    return Shown(name, record["id"], record["is_root"], text[:length], max(0, len(text) - length))

"""Where a draft stands. It is worked out from the rows alone, so the wizard resumes anywhere, in any browser."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from django.http import HttpRequest, HttpResponse

from apps.connections.models import Kind
from apps.core.errors import StaleRevision
from apps.imports.models import Source
from apps.mappings.models import MappingRevision
from apps.mappings.services import draft_mapping, initialize_mapping
from apps.portal.sources.pages import address, go
from apps.streams.models import Sample
from apps.streams.sampling.services import TTL_SECONDS, latest_sample, request_sample

CONNECT, TRAFFIC, SAMPLE, REVIEW, ACTIVATE = STEPS = (
    "source-credentials",
    "source-traffic",
    "source-sample",
    "source-review",
    "source-activate",
)
_SAMPLE_LABELS: dict[str, str] = {Kind.OTEL: "Send spans", Kind.FILE: "Upload"}


@dataclass
class Draft:
    source: Source

    @cached_property
    def sample(self) -> Sample | None:
        return latest_sample(self.source.stream)

    @cached_property
    def mapping(self) -> MappingRevision:
        return draft_mapping(self.source.stream)

    @property
    def has_examples(self) -> bool:
        return bool(self.sample and self.sample.status == Sample.Status.COMPLETE and self.sample.example_ids)

    @property
    def needs_proposal(self) -> bool:
        """Only the first mapping is proposed unasked, since any later one may have been edited."""
        return self.has_examples and not self.mapping.revision

    @property
    def predates_sample(self) -> bool:
        return self.sample is not None and self.mapping.created_at.timestamp() < self.sample.expires_at - TTL_SECONDS

    @property
    def is_reviewable(self) -> bool:
        return self.has_examples and not self.needs_proposal

    @property
    def step(self) -> str:
        if self.mapping.validated:
            return ACTIVATE
        return REVIEW if self.is_reviewable else SAMPLE


def start_sample(request: HttpRequest, source: Source) -> HttpResponse:
    """Sample whatever there is to sample, and go on as far as that allows."""
    stream = source.stream
    if stream.connection.is_pulled or stream.records.exists():
        request_sample(stream, revision=stream.revision)
    return carry_on(request, source)


def carry_on(request: HttpRequest, source: Source) -> HttpResponse:
    """Propose a mapping if one is due, and open the review if there is something to review."""
    draft = Draft(source)
    if draft.sample and draft.needs_proposal:
        # Another tab may be doing the same.
        with suppress(StaleRevision):
            initialize_mapping(source.stream, expected_revision=0, sample=draft.sample)
    return go(request, REVIEW if draft.has_examples else SAMPLE, source.pk)


class Step(NamedTuple):
    label: str
    url: str | None
    is_done: bool
    is_current: bool


def step_list(
    request: HttpRequest, current: str, *, kind: str = "", connection_id: int = 0, draft: Draft | None = None
) -> list[Step]:
    """Every step up to the one that the rows have reached is a link."""
    if draft:
        kind, connection_id = draft.source.stream.connection.provider, draft.source.stream.connection_id
    reached = STEPS.index(draft.step if draft else TRAFFIC if connection_id else CONNECT)
    labels = ("Connect", "Choose traffic", _SAMPLE_LABELS.get(kind, "Sample"), "Review", "Activate")
    steps = []
    for place, (name, label) in enumerate(zip(STEPS, labels, strict=True)):
        id = draft.source.pk if draft and name not in (CONNECT, TRAFFIC) else connection_id
        is_link = place <= reached and name != current and (name, kind) != (CONNECT, Kind.FILE)
        steps.append(Step(label, address(request, name, id) if is_link else None, place < reached, name == current))
    return steps

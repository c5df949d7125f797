"""A sample read from the provider, one request at a time. Progress is saved after each, so it resumes anywhere."""

import time
from collections.abc import Callable
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from msgspec import Struct

from apps.connections.access import Urgency, calling
from apps.connections.providers.base import (
    Page,
    PageTooLarge,
    ProviderOverloaded,
    ProviderUnavailable,
    Query,
    RateLimited,
)
from apps.connections.providers.filters import compile_filters
from apps.connections.providers.records import Record, supersedes
from apps.conversations.barring import bar_of
from apps.core import jsontext, leases
from apps.core.background import time_slice
from apps.core.errors import TurnlightError
from apps.core.times import DAY
from apps.streams.inbox import is_selected
from apps.streams.models import UNFINISHED, Sample
from apps.streams.packing import compress, unpack
from apps.streams.sampling.evidence import MAX_BYTES, ROW_LIMIT, SampledTrace, finish, in_turns, screen
from apps.streams.screening import unfit_traces

_ROWS_PER_BUCKET = 200
_PAGES_PER_BUCKET = 3
_FEWEST_ROWS = 10
_PAGES_PER_LOOKUP = 5
_ATTEMPTS = 5
_MOST_OVERSIZED = 3
"""Each time leaves an eighth of the rows, which brings any page down to one."""
_WRITTEN = ("status", "buckets", "example_ids", "truncated", "code", "message", "retry_at", "evidence")


class _Progress(Struct):
    found: list[list[Record]] = []
    """For each bucket that is done, one record of each trace seen in it."""

    traces: dict[str, dict[str, Record]] | None = None
    cursor: str | None = None
    pages: int = 0
    failures: int = 0
    shrunk: int = 0
    oversized: int = 0
    """How often this page has been too large."""

    gathered: list[Record] = []
    """From this bucket's earlier pages, which had to be small."""


def due_samples() -> list[int]:
    return list(_due().filter(leases.unleased()).values_list("pk", flat=True))


def read_sample(sample_id: int) -> None:
    if not (lease := leases.claim(_due(), sample_id)):
        return
    with leases.holding(lease):
        if not (sample := Sample.objects.select_related("stream__connection").filter(pk=sample_id).first()):
            return
        reader = _Reader(sample)
        for _ in time_slice():
            reader.step()
            with transaction.atomic():
                lease.fence()
                sample.save(update_fields=_WRITTEN)
            if sample.status != Sample.Status.RUNNING:
                return


def _due() -> QuerySet[Sample]:
    now = time.time()
    return Sample.objects.filter(status__in=UNFINISHED, retry_at__lte=now, expires_at__gt=now)


class _Reader:
    def __init__(self, sample: Sample) -> None:
        self.sample, self.stream = sample, sample.stream
        self.selects: Callable[[Record], bool] = compile_filters(self.stream.filters)
        self.progress: _Progress = unpack(sample.evidence, _Progress) if sample.evidence else _Progress()

    def step(self) -> None:
        sample, progress = self.sample, self.progress
        sample.status, sample.code, sample.message, sample.retry_at = Sample.Status.RUNNING, "", "", 0
        try:
            if progress.traces is None:
                self._read_bucket()
            else:
                self._look_up(progress.traces)
            progress.failures = progress.oversized = 0
        except RateLimited as error:
            self._wait(error, error.retry_after)
        except ProviderUnavailable as error:
            self._try_again(error)
        except TurnlightError as error:
            self._fail(error)
        if sample.status in UNFINISHED:
            sample.evidence = compress(jsontext.encode(progress))

    def _try_again(self, error: ProviderUnavailable) -> None:
        progress = self.progress
        if isinstance(error, PageTooLarge) and progress.oversized < _MOST_OVERSIZED:
            progress.oversized += 1
            return
        progress.failures += 1
        if isinstance(error, ProviderOverloaded) and progress.failures > 1 and not progress.cursor:
            progress.shrunk += 1
        if progress.failures < _ATTEMPTS:
            self._wait(error, 2 ** (progress.failures - 2))
        else:
            self._give_up(error)

    def _read_bucket(self) -> None:
        bucket = self.sample.buckets[-1 - len(self.progress.found)]
        # Where the provider cannot search a whole bucket in time, its newest part will do.
        start = bucket["end"] - (bucket["end"] - bucket["start"]) / 8**self.progress.shrunk
        page = self._read(Query(self.stream.external_project_id, start, bucket["end"], self.stream.filters))
        records = self.progress.gathered + page.records
        found = {record["root_span_id"]: record for record in records if is_selected(record, self.selects)}
        if bar := bar_of(self.stream.project_id):
            for id in unfit_traces(bar, {id: [record] for id, record in found.items()}):
                del found[id]
        if page.cursor and not found and self.progress.pages < _PAGES_PER_BUCKET:
            return
        if page.cursor and self.progress.oversized and max(len(found), self.progress.pages) < _FEWEST_ROWS:
            self.progress.gathered = _fitting(list(found.values()), MAX_BYTES // 2)
            return
        cut_off = bool(page.cursor) or start > bucket["start"]
        # Half of the room that is left, so that one large record fits and later buckets still get some.
        kept = _fitting(list(found.values())[:ROW_LIMIT], (MAX_BYTES - len(jsontext.encode(self.progress.found))) // 2)
        self.sample.truncated |= cut_off or len(kept) < len(found)
        bucket["status"] = "sampled" if found else "unread" if cut_off else "empty"
        bucket["code"] = "scan_limit" if bucket["status"] == "unread" else None
        self._end_bucket(kept)

    def _end_bucket(self, found: list[Record]) -> None:
        progress = self.progress
        progress.found.append(found)
        progress.cursor, progress.pages, progress.failures, progress.gathered = None, 0, 0, []
        if len(progress.found) == len(self.sample.buckets):
            traces = {record["root_span_id"]: record for record in in_turns(progress.found)}
            self.sample.truncated |= len(traces) > ROW_LIMIT
            progress.traces = {id: {record["id"]: record} for id, record in list(traces.items())[:ROW_LIMIT]}
            progress.found = []
            if not traces:
                self._finish(None)

    def _look_up(self, traces: dict[str, dict[str, Record]]) -> None:
        start, end = self.sample.buckets[0]["start"] - DAY, self.sample.buckets[-1]["end"] + DAY
        page = self._read(Query(self.stream.external_project_id, max(0, start), end), list(traces))
        for record in page.records:
            spans = traces.get(record["root_span_id"])
            if spans is not None and (record["id"] not in spans or supersedes(record, spans[record["id"]])):
                spans[record["id"]] = record
        if not page.cursor:
            self._finish(None)
        elif self.progress.pages == _PAGES_PER_LOOKUP or len(jsontext.encode(traces)) > MAX_BYTES:
            self._finish("lookup_cut_off")

    def _read(self, query: Query, trace_ids: list[str] | None = None) -> Page:
        progress = self.progress
        with calling(self.stream.connection, Urgency.SOMEONE_WAITS) as provider:
            searching = trace_ids or self.stream.filter_execution != "before_download"
            limit = provider.page_size if searching else min(provider.page_size, _ROWS_PER_BUCKET)
            limit = max(1, limit // 8**progress.oversized >> progress.failures)
            query = replace(query, cursor=progress.cursor, limit=limit)
            page = provider.read_traces(query, trace_ids) if trace_ids else provider.read_window(query)
        progress.cursor, progress.pages = page.cursor, progress.pages + 1
        return page

    def _finish(self, code: str | None) -> None:
        traces = {id: SampledTrace(list(spans.values()), code) for id, spans in (self.progress.traces or {}).items()}
        finish(self.sample, traces, self.selects)
        screen(self.sample)

    def _give_up(self, error: TurnlightError) -> None:
        if self.progress.traces is not None:
            self._finish(error.code)
        elif not self.progress.found:
            self._fail(error)
        else:
            self.sample.buckets[-1 - len(self.progress.found)]["code"] = error.code
            self.sample.truncated = True
            self._end_bucket([])

    def _wait(self, error: TurnlightError, seconds: float) -> None:
        sample = self.sample
        sample.status, sample.code, sample.message = Sample.Status.QUEUED, error.code, error.message
        sample.retry_at = time.time() + seconds

    def _fail(self, error: TurnlightError) -> None:
        sample = self.sample
        sample.status, sample.code, sample.message = Sample.Status.FAILED, error.code, error.message
        sample.evidence = b""


def _fitting(records: list[Record], room: int) -> list[Record]:
    kept = []
    for record in records:
        if (size := len(jsontext.encode(record))) <= room:
            kept.append(record)
            room -= size
    return kept or records[:1]

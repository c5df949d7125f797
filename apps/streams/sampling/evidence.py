"""What a finished sample holds, and how its records are chosen from the traces that were found."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import Any

from msgspec import Struct

from apps.connections.providers.records import Record
from apps.conversations.barring import bar_of
from apps.core import jsontext
from apps.streams.inbox import created_at, is_selected
from apps.streams.models import Sample
from apps.streams.owners import labelled
from apps.streams.packing import compress, unpack
from apps.streams.screening import Reader, unfit_traces

ROW_LIMIT = 50
SPANS_PER_TRACE = 100
BUCKETS = 7
MAX_BYTES = 24 * 2**20


class SampledTrace(Struct):
    records: list[Record]
    code: str | None = None
    """Why spans may be missing; None when the trace is whole."""


class Evidence(Struct):
    records: list[Record] = []
    traces: dict[str, SampledTrace] = {}

    def with_context(self) -> list[Record]:
        """The records as the API shows them."""
        return [{**record, "related_context": self._context(record)} for record in self.records]

    def _context(self, record: Record) -> dict[str, Any]:
        trace = self.traces[record["root_span_id"]]
        others = [span for span in trace.records if span["id"] != record["id"]]
        return {"status": "partial" if trace.code else "complete", "code": trace.code, "records": others}


def in_turns[T](groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """One from each group, then a second from each, and so on."""
    return (item for item in chain.from_iterable(zip_longest(*groups)) if item is not None)


def finish(
    sample: Sample,
    traces: dict[str, SampledTrace],
    selects: Callable[[Record], bool],
    *,
    preferred: Collection[str] = (),
) -> None:
    """Fill in the sample, unsaved, from traces given in order of preference. `preferred` records are chosen first."""
    kept: dict[str, SampledTrace] = {}
    room = MAX_BYTES
    for trace_id, trace in traces.items():
        if len(trace.records) > SPANS_PER_TRACE:
            trace = SampledTrace(_outermost(trace.records, selects), "span_limit")
        if (size := len(jsontext.encode(trace))) <= room or not kept:
            kept[trace_id], room = trace, room - size
    candidates = [span for trace in kept.values() for span in trace.records if is_selected(span, selects)]
    chosen = [span for span in candidates if span["id"] in preferred]
    chosen += _choose([span for span in candidates if span["id"] not in preferred])
    records = sorted(chosen[:ROW_LIMIT], key=lambda record: created_at(record) or 0, reverse=True)
    used = {record["root_span_id"]: kept[record["root_span_id"]] for record in records}
    _fill(sample, Evidence(records, used))
    sample.truncated |= len(records) < len(candidates) or len(kept) < len(traces)
    sample.status, sample.retry_at = Sample.Status.COMPLETE, 0


def screen(sample: Sample, mapped: Reader = labelled) -> bool:
    """Take erased and expired traces out of a complete sample, without saving it. Returns whether it had any."""
    if sample.status != Sample.Status.COMPLETE or not (bar := bar_of(sample.stream.project_id)):
        return False
    evidence = unpack(sample.evidence, Evidence)
    if unfit := unfit_traces(bar, {id: trace.records for id, trace in evidence.traces.items()}, mapped):
        records = [record for record in evidence.records if record["root_span_id"] not in unfit]
        _fill(sample, Evidence(records, {id: trace for id, trace in evidence.traces.items() if id not in unfit}))
    return bool(unfit)


def _fill(sample: Sample, evidence: Evidence) -> None:
    times = [moment for moment in map(created_at, evidence.records) if moment is not None]
    for bucket in sample.buckets:
        bucket["retained"] = sum(bucket["start"] <= moment < bucket["end"] for moment in times)
    sample.evidence = compress(jsontext.encode(evidence))
    sample.example_ids = [record["id"] for record in evidence.records]


def _outermost(spans: Sequence[Record], selects: Callable[[Record], bool]) -> list[Record]:
    """As many spans of a trace as a sample keeps: its root, then selected ones, nearest the root first."""
    roots = {span["span_id"] for span in spans if span["is_root"]}

    def rank(span: Record) -> tuple[bool, ...]:
        return not span["is_root"], not selects(span), not any(str(id) in roots for id in span["span_parents"])

    return sorted(spans, key=rank)[:SPANS_PER_TRACE]


def _choose(candidates: list[Record]) -> list[Record]:
    """Half roots and half a little of every other kind of span, since the turn may be either."""
    kinds: defaultdict[str, list[Record]] = defaultdict(list)
    for span in reversed(candidates):
        if not span["is_root"]:
            kinds[str(span["span_attributes"].get("name"))].append(span)
    roots = (span for span in candidates if span["is_root"])
    commonest_first = sorted(kinds.values(), key=len, reverse=True)
    others = in_turns(commonest_first)
    return list(islice(in_turns([roots, others]), ROW_LIMIT))

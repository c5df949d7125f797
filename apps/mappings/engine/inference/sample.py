"""The spans of a sample, each with its place in its trace. Contents are read only when asked for."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import islice

from apps.connections.providers.records import Record

from ..outcomes import Trace
from ..spans import SpanTree
from .contents import Contents, Dialog
from .names import side

MAX_TRACES = 200
MAX_SPANS_PER_TRACE = 500
_FIRST_CALLS, _LAST_CALLS = 2, 3


class Span:
    def __init__(self, record: Record, trace: SampledTrace, parent: Span | None = None) -> None:
        self.record = record
        self.trace = trace
        self.parent = parent
        self.depth: int = parent.depth + 1 if parent else 0
        name, kind = record["span_attributes"].get("name"), record["span_attributes"].get("type")
        self.name = name if type(name) is str else ""
        self.kind = kind if type(kind) is str else ""

    @cached_property
    def contents(self) -> Contents:
        return Contents(self.record)

    @cached_property
    def dialogs(self) -> list[tuple[str, Dialog]]:
        """Those of the span and of some model calls beneath it, each with the side that it is on."""
        spans = [self, *self.trace.calls_beneath(self)]
        return [(side(path), dialog) for span in spans for path, dialog in span.contents.dialogs.items()]


class SampledTrace:
    def __init__(self, tree: SpanTree) -> None:
        self.tree = tree
        self.by_id: dict[str, Span] = {}
        outline = tree.outline
        for record, parent in islice(zip(outline.spans, outline.parents, strict=True), MAX_SPANS_PER_TRACE):
            if record["id"] not in tree.scoring and "unreadable" not in record["native"]:
                above = self.by_id.get(outline.spans[parent]["id"]) if parent >= 0 else None
                self.by_id[record["id"]] = Span(record, self, above)

    def span(self, record: Record) -> Span:
        return self.by_id.get(record["id"]) or Span(record, self)

    def root_of(self, span: Span) -> Span | None:
        roots = self.tree.roots_of(span.record)
        return self.span(roots[0]) if len(roots) == 1 else None

    def calls_beneath(self, span: Span) -> list[Span]:
        start, end = self.tree.outline.extent(span.record)
        beneath = self.tree.outline.spans[start : min(end, MAX_SPANS_PER_TRACE)]
        calls = [call for record in beneath if (call := self.by_id.get(record["id"])) and call.kind == "llm"]
        return calls[:_FIRST_CALLS] + calls[_FIRST_CALLS:][-_LAST_CALLS:]


def sampled_spans(records: Sequence[Record], traces: Mapping[str, Trace]) -> list[Span]:
    """Every span that could be a turn, in an order that does not depend on the order given."""
    loose: dict[str, list[Record]] = {}
    for record in records:
        if record["root_span_id"] not in traces:
            loose.setdefault(record["root_span_id"], []).append(record)
    whole = {**traces, **{trace_id: Trace(spans, complete=False) for trace_id, spans in loose.items()}}
    sampled = (SampledTrace(SpanTree(whole[trace_id])) for trace_id in sorted(whole)[:MAX_TRACES])
    return [span for trace in sampled for span in trace.by_id.values()]

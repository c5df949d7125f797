"""Questions about one trace. Each answer is worked out once, so mapping a trace takes time in step with its size."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from typing import Any

from apps.connections.providers.records import Record, is_scorer

from .compile import Field, Related
from .outcomes import Trace
from .pointers import Pointer, scalar_text
from .values import Fault, completion

_TELLING_FAULTS = (Fault.WITHHELD, Fault.FAILED, Fault.TOO_LONG, Fault.INVALID)


def started(span: Record) -> float:
    start = span["metrics"].get("start")
    return start if type(start) in (int, float) and 0 < start < 2**53 else 0


def has_ended(span: Record) -> bool:
    return completion(span["metrics"].get("end")) is True


def is_model_call(span: Record) -> bool:
    return bool(span["span_attributes"].get("type") == "llm")


def is_trace_row(span: Record) -> bool:
    """Langfuse keeps a trace in a row apart from its spans, which becomes a root beside theirs."""
    return span["span_id"] == f"t-{span['root_span_id']}"


class SpanTree:
    def __init__(self, trace: Trace) -> None:
        self.spans = trace.records
        self.complete = trace.complete
        self._answers: dict[Hashable, Any] = {}

    def once[T](self, question: Hashable, answer: Callable[[], T]) -> T:
        if question not in self._answers:
            self._answers[question] = answer()
        return self._answers[question]

    @cached_property
    def roots(self) -> list[Record]:
        return [span for span in self.spans if span["is_root"] and not is_scorer(span)]

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.spans)

    @cached_property
    def scoring(self) -> set[str]:
        """The ids of scorer spans and of everything that they called."""
        if not any(map(is_scorer, self.spans)):
            return set()
        outline, ids = self.outline, set()
        for span, parent in zip(outline.spans, outline.parents, strict=True):
            if is_scorer(span) or (parent >= 0 and outline.spans[parent]["id"] in ids):
                ids.add(span["id"])
        return ids

    @cached_property
    def working(self) -> list[Record]:
        """The agent's own spans."""
        return [span for span in self.spans if span["id"] not in self.scoring]

    def roots_of(self, span: Record) -> list[Record]:
        """Usually one. A trace may have none yet, or several of which none is above this span."""
        if span["is_root"]:
            return [span]
        if len(self.roots) > 1 and (place := self.outline.places.get(span["id"])) is not None:
            top = self.outline.spans[self.outline.tops[place]]
            return [top] if top["is_root"] else self.roots
        return self.roots

    def may_have_a_double(self, span: Record) -> bool:
        """Whether a Langfuse trace's row and a root span may both log this turn, perhaps in different imports.

        Several roots of one name are several turns.
        """
        if not (span["is_root"] and span["id"].startswith(f"{span['root_span_id']}:")):
            return False
        if len(self.spans) == 1 or is_trace_row(span):
            return True
        names = self.once("names", lambda: Counter(_name(root) for root in self.roots if not is_trace_row(root)))
        return names[_name(span)] == 1

    def related_to(self, span: Record, source: Related) -> list[Record]:
        """The other spans that fit a related source: two at most, since a second already makes it ambiguous."""
        matches = self.once(source, lambda: self._by_correlation(source)).get(_key(span, source.current_keys), [])
        return [match for match in matches[:3] if match["id"] != span["id"]][:2]

    def read(self, field: Field, span: Record) -> tuple[Any, Pointer | None]:
        """For a span that many turns may read from."""
        return self.once((field, span["id"]), lambda: field.read(span))

    def single_value(self, field: Field) -> tuple[Any, Pointer | None]:
        """The one value that the spans of the trace give a field, or a Fault."""
        return self.once(field, lambda: self._single_value(field))

    def _by_correlation(self, source: Related) -> dict[Hashable, list[Record]]:
        groups: dict[Hashable, list[Record]] = {}
        for span in self.working:
            if all(test.holds(span) for test in source.when) and None not in (key := _key(span, source.related_keys)):
                groups.setdefault(key, []).append(span)
        return groups

    def _single_value(self, field: Field) -> tuple[Any, Pointer | None]:
        readings = [field.read(span) for span in self.working]
        found = [reading for reading in readings if type(reading[0]) is not Fault]
        if not found:
            faults = {value for value, _ in readings}
            return next((fault for fault in _TELLING_FAULTS if fault in faults), Fault.MISSING), None
        return found[0] if all(value == found[0][0] for value, _ in found) else (Fault.AMBIGUOUS, None)


class Outline:
    """A trace's spans with each parent before its children, and siblings in order of time.

    The spans beneath the one at `place` are `spans[place + 1 : ends[place]]`.
    """

    def __init__(self, spans: list[Record]) -> None:
        self.spans: list[Record] = []
        self.places: dict[str, int] = {}
        self.parents: list[int] = []
        self.tops: list[int] = []
        in_order = sorted(spans, key=lambda span: (started(span), span["id"]))
        known = {span["span_id"] for span in spans}
        beneath: dict[str | None, list[Record]] = {}
        for span in in_order:
            parent = span["span_parents"][0] if span["span_parents"] and not span["is_root"] else None
            beneath.setdefault(parent if parent in known else None, []).append(span)
        self._descend(beneath.pop(None, []), beneath)
        if beneath:  # Spans that name each other as parents are beneath no top.
            self._descend(in_order, beneath)
        self.ends = list(range(1, len(self.spans) + 1))
        for place in reversed(range(len(self.spans))):
            if (above := self.parents[place]) >= 0:
                self.ends[above] = max(self.ends[above], self.ends[place])

    def _descend(self, tops: list[Record], beneath: dict[str | None, list[Record]]) -> None:
        stack = [(span, -1) for span in reversed(tops)]
        while stack:
            span, parent = stack.pop()
            if span["id"] in self.places:
                continue
            place = self.places[span["id"]] = len(self.spans)
            self.spans.append(span)
            self.parents.append(parent)
            self.tops.append(place if parent < 0 else self.tops[parent])
            if span["span_id"] in beneath:
                stack += [(child, place) for child in reversed(beneath.pop(span["span_id"]))]

    def extent(self, span: Record) -> tuple[int, int]:
        """The places of the spans beneath one, as the bounds of a range."""
        place = self.places.get(span["id"])
        return (0, 0) if place is None else (place + 1, self.ends[place])


def _name(span: Record) -> str | None:
    return scalar_text(span["span_attributes"].get("name"))


def _key(span: Record, pointers: Iterable[Pointer]) -> tuple[str | None, ...]:
    return tuple(scalar_text(pointer.get(span)) or None for pointer in pointers)

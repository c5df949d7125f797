"""The sample that the editor works on, and the record of it that is on show."""

import time
from contextlib import suppress
from functools import cached_property
from typing import Any

from apps.connections.providers.records import Record
from apps.core.errors import Expired, NotFound
from apps.core.hashing import hash64
from apps.imports.models import Source, SourceState
from apps.mappings.engine.compile import compile_mapping
from apps.mappings.engine.preview import preview
from apps.mappings.engine.spans import SpanTree
from apps.mappings.services import Definition, engine_input
from apps.streams.models import UNFINISHED, Sample, State
from apps.streams.sampling.services import get_sample, latest_sample, recent_inbox_sample, request_sample

DISPOSITIONS = ("ready", "held", "excluded")


def find_sample(source: Source, id: str, *, reason: str) -> Sample:
    """The sample with this id or, if that is gone, one to take its place."""
    with suppress(NotFound, Expired):
        return get_sample(source.stream.project, id, stream=source.stream)
    stream = source.stream
    latest = recent_inbox_sample(stream, held_reason=reason) if _has_own_records(source) else latest_sample(stream)
    if latest and (latest.status in UNFINISHED or (latest.status == Sample.Status.COMPLETE and latest.example_ids)):
        return latest
    return new_sample(source, reason=reason)


def new_sample(source: Source, *, reason: str) -> Sample:
    stream = source.stream
    return request_sample(stream, revision=stream.revision, from_inbox=_has_own_records(source), held_reason=reason)


def _has_own_records(source: Source) -> bool:
    return source.state != SourceState.DRAFT and source.stream.records.exists()


class Examples:
    """A sample under one definition. `group` is the disposition or the reason that is being stepped through."""

    def __init__(self, sample: Sample, definition: Definition, *, group: str, example: str, span: str) -> None:
        self.sample, self.definition = sample, definition
        self.group, self._example, self._span = group, example, span
        self.records, self.traces = engine_input(sample) if sample.status == Sample.Status.COMPLETE else ([], {})
        self._trees: dict[str, SpanTree] = {}

    def use(self, definition: Definition) -> None:
        if definition != self.definition:
            self.definition = definition
            self.__dict__.pop("result", None)

    def show(self, *, group: str | None = None, example: str = "") -> None:
        self.group, self._example, self._span = self.group if group is None else group, example, ""

    @cached_property
    def result(self) -> dict[str, Any]:
        return preview(compile_mapping(self.definition), self.records, self.traces, now=time.time())

    @cached_property
    def really_held(self) -> dict[str, str]:
        """Why the source holds each sampled record that it does. A preview knows nothing of earlier imports."""
        traces = {hash64(record["root_span_id"]) for record in self.records}
        held = self.sample.stream.records.filter(state=State.HELD, trace_hash__in=traces)
        return dict(held.filter(external_id__in=self.sample.example_ids).values_list("external_id", "reason"))

    def members(self, group: str) -> list[dict[str, Any]]:
        if group in DISPOSITIONS:
            return [turn for turn in self.result["records"] if turn["disposition"] == group]
        really = [turn for turn in self.result["records"] if self.really_held.get(turn["id"]) == group]
        return really or [turn for turn in self.members("held") if group in turn["errors"]]

    @property
    def turn(self) -> dict[str, Any] | None:
        """The preview of the example. It stays on show when an edit moves it to another group."""
        turns = self.result["records"]
        found = next((turn for turn in turns if handle(turn) == self._example), None)
        if not found and turns:
            found = next(each for group in (self.group, "held", "ready", "excluded") for each in self.members(group))
            self._example, self._span = handle(found), ""
        if found and not self.members(self.group):
            self.group = found["disposition"]
        return found

    @property
    def record(self) -> Record | None:
        turn = self.turn
        return turn and next(record for record in self.records if record["id"] == turn["id"])

    @property
    def span(self) -> Record | None:
        """The span whose values are on show: the example's own, or another of its trace."""
        if not (record := self.record):
            return None
        return next((span for span in self.tree_of(record).spans if handle(span) == self._span), record)

    def tree_of(self, record: Record) -> SpanTree:
        trace_id = record["root_span_id"]
        return self._trees.setdefault(trace_id, SpanTree(self.traces[trace_id]))

    def of_rule(self, name: str) -> list[Record]:
        ids = {turn["id"] for turn in self.result["records"] if turn["rule_name"] == name}
        ids -= {turn["id"] for turn in self.members("excluded")}
        return [record for record in self.records if record["id"] in ids]


def handle(record: dict[str, Any]) -> str:
    """Stands for a record in the form, which would not carry every id unchanged."""
    return f"{hash64(record['id']) % 2**64:x}"

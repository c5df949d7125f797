"""Rows of Braintrust, Langfuse and LangSmith exports, respelled as the providers' APIs give them."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

import msgspec

from apps.connections.providers.braintrust import rows as braintrust
from apps.connections.providers.langfuse import rows as langfuse
from apps.connections.providers.langsmith import rows as langsmith
from apps.connections.providers.records import Record
from apps.connections.providers.values import as_id, as_list, as_object, decode_text
from apps.core import jsontext
from apps.streams.readers.recognition import Kind, recognise
from apps.streams.readers.rows import BrokenFile, Notes, Row, plain_name, unreadable
from apps.streams.readers.spill import scratch_database

LANGFUSE_FIELDS = {
    plain_name(name): name
    for name in (
        *("id", "traceId", "parentObservationId", "isRootObservation", "type", "name", "traceName", "level"),
        *("startTime", "endTime", "timestamp", "updatedAt", "latency", "statusMessage", "input", "output", "metadata"),
        *("userId", "sessionId", "environment", "version", "release", "tags", "value", "dataType", "observationId"),
    )
} | {"tracetags": "tags"}

_LEFT_OUT_SCORES = "Scores that are not numbers, or that belong to no trace, were left out."


def braintrust_records(rows: Iterable[Row], notes: Notes) -> Iterator[Record]:
    for row in rows:
        yield _foreign(row, recognise(row.value), "braintrust") or _located(row, braintrust.to_record(row.value))


def langfuse_records(rows: Iterable[Row], notes: Notes) -> Iterator[Record]:
    for _, group in groupby(rows, lambda row: _enclosing_trace(row.envelope).get("id")):
        trace: dict[str, Any] | None = None
        has_root = False
        for row in group:
            if trace is None:
                trace = _decoded_once(_enclosing_trace(row.envelope))
            kind = recognise(row.value)
            if foreign := _foreign(row, kind, "langfuse"):
                yield foreign
            elif kind is Kind.LANGFUSE_SCORE:
                yield from _langfuse_scores([row.value], notes)
            elif kind is Kind.LANGFUSE_TRACE:
                own = _decoded_once(_camel_case(as_object(row.value.get("trace")) or row.value))
                yield _located(row, langfuse.trace_to_record(own))
                yield from _langfuse_scores(own.get("scores"), notes)
            else:
                observation = _camel_case(row.value)
                if trace:
                    observation = langfuse.with_trace({"traceId": trace["id"], **observation}, trace)
                    has_root = has_root or not observation.get("parentObservationId")
                yield _located(row, langfuse.to_record(observation))
        if trace:
            if not has_root:
                yield langfuse.trace_to_record(trace)
            yield from _langfuse_scores(trace.get("scores"), notes)


def langsmith_records(rows: Iterable[Row], notes: Notes) -> Iterator[Record]:
    """Whole runs pass straight through. Posts and patches wait on disk, to be merged when the file ends."""
    broken = None
    with scratch_database("CREATE TABLE operations (id, is_patch, line, run)") as database:
        try:
            for row in rows:
                kind = recognise(row.value)
                if foreign := _foreign(row, kind, "langsmith"):
                    yield foreign
                elif kind is Kind.LANGSMITH_FEEDBACK:
                    if score := langsmith.feedback_to_record(row.value):
                        yield score
                    else:
                        notes.add(_LEFT_OUT_SCORES)
                elif (operation := row.value.get("operation") or row.listed_in) in ("post", "patch") and (
                    id := as_id(row.value.get("id"))
                ):
                    entry = (id, operation == "patch", row.line, jsontext.encode(row.value))
                    database.execute("INSERT INTO operations VALUES (?, ?, ?, ?)", entry)
                else:
                    yield from _runs(row)
        except BrokenFile as error:
            broken = error
        database.execute("CREATE INDEX by_run ON operations (id, is_patch)")
        operations = database.execute("SELECT id, line, run FROM operations ORDER BY id, is_patch, rowid")
        for _, parts in groupby(operations, lambda entry: entry[0]):
            yield from _runs(_merged(parts))
    if broken:
        raise broken


def _merged(operations: Iterable[tuple[str, int, bytes]]) -> Row:
    run: dict[str, Any] = {}
    lines = []
    for _, line, data in operations:
        lines.append(line)
        for key, value in msgspec.json.decode(data).items():
            if key == "extra":
                value = as_object(run.get(key)) | as_object(value)
            if value not in (None, {}, []):
                run[key] = value
    return Row(lines[0], run)


def _runs(row: Row) -> Iterator[Record]:
    """A run and the children that the SDK nests in it. The command line tool has its own names for two fields."""
    runs = [row.value]
    for run in runs:
        if type(run) is dict:
            runs += as_list(run.get("child_runs"))
            if "run_id" in run or "custom_metadata" in run:
                run = {"id": run.get("run_id"), "metadata": run.get("custom_metadata"), **run}
        yield _located(row, langsmith.to_record(run))


def _foreign(row: Row, kind: Kind | None, format: str) -> Record | None:
    if type(row.value) is not dict:
        return unreadable(row, "The row is not a JSON object.")
    if kind and kind.format not in (format, "chat"):
        return unreadable(row, "The row is in another format than the file's first row. Put it in a file of its own.")
    return None


def _located(row: Row, record: Record) -> Record:
    if reason := record["native"].get("unreadable"):
        record["native"]["unreadable"] = f"Line {row.line}: {reason}"
    return record


def _enclosing_trace(envelope: Mapping[str, Any]) -> dict[str, Any]:
    """A download has its trace beside the observations; the API's answer is the trace itself."""
    trace = as_object(envelope.get("trace")) or (dict(envelope) if "timestamp" in envelope else {})
    return trace if as_id(trace.get("id")) else {}


def _decoded_once(trace: dict[str, Any]) -> dict[str, Any]:
    """Exports encode a trace's input and output once more than an observation's."""
    return trace | {key: decode_text(trace[key]) for key in ("input", "output") if key in trace}


def _langfuse_scores(scores: Any, notes: Notes) -> Iterator[Record]:
    for score in as_list(scores):
        if type(score) is dict:
            if record := langfuse.score_to_record(_camel_case(score)):
                yield record
            else:
                notes.add(_LEFT_OUT_SCORES)


def _camel_case(row: dict[str, Any]) -> dict[str, Any]:
    renames = _renames(tuple(row))
    return row | {name: row[key] for key, name in renames} if renames else row


@lru_cache(maxsize=64)
def _renames(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(key, name) for key in keys if (name := LANGFUSE_FIELDS.get(plain_name(key))) and name not in keys]

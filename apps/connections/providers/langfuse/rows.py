"""Langfuse's observations, traces and scores as records."""

from itertools import accumulate
from typing import Any

from apps.connections.providers.records import Record, score_record
from apps.connections.providers.values import (
    as_id,
    as_list,
    as_number,
    as_object,
    as_text,
    decode_text,
    fill,
    iso_and_seconds,
    span_metrics,
    unreadable_row,
    usable_ids,
)

FILLED_KEYS = frozenset({"user_id", "session_id", "environment", "agent_version"})

_TYPES = {"GENERATION": "llm", "TOOL": "tool", "EVALUATOR": "score"}
_NATIVE = ("userId", "sessionId", "environment", "version", "release", "traceName", "type", "updatedAt")
_TRACE_WIDE = ("input", "output", "userId", "sessionId", "environment", "version", "release", "tags")
_MOST_DOTS = 20


def to_record(row: Any, *, parsed: bool = False) -> Record:
    """`parsed` says that input and output are values already, as on v1, and not JSON text."""
    if type(row) is not dict:
        return unreadable_row(row)
    get = row.get
    span_id = as_id(get("id"))
    trace_id = as_id(get("traceId")) or span_id
    id = f"{trace_id}:{span_id}"
    if not usable_ids(span_id, id):
        return unreadable_row(row)
    parent = "" if get("isRootObservation") is True else as_id(get("parentObservationId"))
    created, start = iso_and_seconds(get("startTime"))
    metadata = _with_nesting(as_object(decode_text(get("metadata"))))
    fill(metadata, "user_id", get("userId"))
    fill(metadata, "session_id", get("sessionId"))
    fill(metadata, "environment", get("environment"))
    fill(metadata, "agent_version", get("version"), get("release"))
    kind = as_text(get("type")).upper()
    return {
        "id": id,
        "span_id": span_id,
        "root_span_id": trace_id,
        "span_parents": [parent] if parent else [],
        "is_root": not parent,
        "created": created,
        "input": get("input") if parsed else decode_text(get("input")),
        "output": get("output") if parsed else decode_text(get("output")),
        "metadata": metadata,
        "tags": as_list(get("tags")),
        "span_attributes": {"name": as_text(get("name")) or None, "type": _TYPES.get(kind, "task")},
        # An event is a moment: it is finished without ever getting an end.
        "metrics": span_metrics(start, get("endTime") or (start if kind == "EVENT" else None)),
        "error": (get("statusMessage") or "error") if get("level") == "ERROR" else None,
        "scores": {},
        "native": {key: value for key in _NATIVE if (value := get(key))},
    }


def with_trace(observation: Any, trace: dict[str, Any]) -> Any:
    """A parentless v1 observation with its gaps filled from its trace. Any other row is returned as it is."""
    if type(observation) is not dict or observation.get("parentObservationId"):
        return observation
    row = {**observation, "traceName": trace.get("name")}
    for key in _TRACE_WIDE:
        if row.get(key) in (None, "", []):
            row[key] = trace.get(key)
    row["metadata"] = as_object(decode_text(trace.get("metadata"))) | as_object(decode_text(row.get("metadata")))
    # A change to the trace alone must count as a newer version of the root.
    row["updatedAt"] = max(as_text(row.get("updatedAt")), as_text(trace.get("updatedAt")))
    return row


def trace_to_record(trace: Any, *, parsed: bool = False) -> Record:
    """The root of a v1 trace that has no observation. Its id is the one that Langfuse makes up on v2."""
    if type(trace) is not dict or not (trace_id := as_id(trace.get("id"))):
        return unreadable_row(trace)
    start = iso_and_seconds(trace.get("timestamp"))[1]
    finished = trace.get("output") is not None
    row = {
        **trace,
        "id": f"t-{trace_id}",
        "traceId": trace_id,
        "traceName": trace.get("name"),
        "type": "SPAN",
        "startTime": trace.get("timestamp"),
        "endTime": start + max(as_number(trace.get("latency")) or 0, 0) if start and finished else None,
    }
    return to_record(row, parsed=parsed)


def score_to_record(row: Any) -> Record | None:
    """None for a score that is no number or boolean, or that belongs to no trace."""
    row = as_object(row)
    subject = as_object(row.get("subject"))
    subject_id, kind = as_id(subject.get("id")), subject.get("kind")
    trace_id = subject_id if kind == "trace" else as_id(subject.get("traceId") or row.get("traceId"))
    span_id = subject_id if kind == "observation" else as_id(row.get("observationId"))
    id, name, value = as_id(row.get("id")), as_text(row.get("name")), as_number(row.get("value"))
    # Older servers give a category a number too, which means nothing when averaged.
    numeric = row.get("dataType") in (None, "NUMERIC", "BOOLEAN")
    if value is None or not (numeric and name and trace_id and usable_ids(id, f"score:{id}", trace_id, span_id)):
        return None
    created = iso_and_seconds(row.get("timestamp"))[0]
    record = score_record(id=id, trace_id=trace_id, span_id=span_id or None, name=name, value=value, created=created)
    fill(record["native"], "updatedAt", row.get("updatedAt"))
    return record


def _with_nesting(flat: dict[str, Any]) -> dict[str, Any]:
    """A copy in which `a.b` can also be reached as `a`, then `b`, unless another key is in the way."""
    metadata = dict(flat)
    for key, value in flat.items():
        if "." not in key or key.count(".") > _MOST_DOTS:
            continue
        *steps, last = key.split(".")
        if not flat.keys().isdisjoint(accumulate(steps, "{}.{}".format)):
            continue
        node = metadata
        for step in steps:
            node = node.setdefault(step, {})
        node[last] = value
    return metadata

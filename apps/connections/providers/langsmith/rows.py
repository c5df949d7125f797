"""LangSmith's runs and feedback as records."""

from typing import Any

from apps.connections.providers.records import Record, score_record
from apps.connections.providers.values import (
    as_id,
    as_list,
    as_number,
    as_object,
    as_text,
    fill,
    iso_and_seconds,
    span_metrics,
    unreadable_row,
    usable_ids,
)

FILLED_KEYS = frozenset({"session_id"})

_NATIVE = ("thread_id", "run_type", "status")


def to_record(row: Any) -> Record:
    if type(row) is not dict:
        return unreadable_row(row)
    get = row.get
    id = as_id(get("id"))
    ancestors = as_list(get("parent_run_ids")) or [None]
    parent = as_id(get("parent_run_id")) or as_id(ancestors[-1])
    trace_id = as_id(get("trace_id")) or as_id(ancestors[0]) or parent or id
    if not usable_ids(id, trace_id):
        return unreadable_row(row)
    created, start = iso_and_seconds(get("start_time"))
    metadata = dict(as_object(get("metadata")) or as_object(as_object(get("extra")).get("metadata")))
    fill(metadata, "session_id", metadata.get("thread_id"), metadata.get("conversation_id"), get("thread_id"))
    kind = as_text(get("run_type")).lower()
    payloads = {side: _unwrap(get(f"{side}s"), side) for side in ("input", "output")}
    native = {key: value for key in _NATIVE if (value := get(key))}
    # The links themselves are not kept: they are signed, and so are secrets.
    if withheld := [side for side in payloads if not get(f"{side}s") and get(f"{side}s_s3_urls")]:
        payloads |= dict.fromkeys(withheld)
        native["withheld"] = withheld
    return {
        "id": id,
        "span_id": id,
        "root_span_id": trace_id,
        "span_parents": [parent] if parent else [],
        "is_root": not parent,
        "created": created,
        **payloads,
        "metadata": metadata,
        "tags": as_list(get("tags")),
        "span_attributes": {"name": as_text(get("name")) or None, "type": kind if kind in ("llm", "tool") else "task"},
        "metrics": span_metrics(start, get("end_time")),
        "error": get("error") or None,
        "scores": {
            key: average
            for key, stats in as_object(get("feedback_stats")).items()
            if (average := as_number(as_object(stats).get("avg"))) is not None
        },
        "native": native,
    }


def feedback_to_record(row: Any) -> Record | None:
    """None for feedback that has no numeric or boolean score, or that belongs to no run."""
    row = as_object(row)
    id, run_id = as_id(row.get("id")), as_id(row.get("run_id"))
    # A root run's id is its trace's, so feedback that names no trace still finds a root.
    trace_id = as_id(row.get("trace_id")) or run_id
    name, value = as_text(row.get("key")), as_number(row.get("score"))
    if value is None or not (name and trace_id and usable_ids(id, f"score:{id}", trace_id, run_id)):
        return None
    created = iso_and_seconds(row.get("created_at"))[0]
    record = score_record(id=id, trace_id=trace_id, span_id=run_id or None, name=name, value=value, created=created)
    fill(record["native"], "updatedAt", row.get("modified_at"))
    return record


def _unwrap(value: Any, key: str) -> Any:
    return value[key] if type(value) is dict and len(value) == 1 and key in value else value

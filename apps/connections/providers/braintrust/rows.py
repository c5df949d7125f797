"""Braintrust's span rows have the record shape already, apart from nulls."""

from typing import Any

from apps.connections.providers.records import Record
from apps.connections.providers.values import (
    as_id,
    as_list,
    as_number,
    as_object,
    iso_and_seconds,
    unreadable_row,
    usable_ids,
)


def to_record(row: Any) -> Record:
    if type(row) is not dict:
        return unreadable_row(row)
    id = as_id(row.get("id"))
    span_id = as_id(row.get("span_id")) or id
    trace_id = as_id(row.get("root_span_id")) or span_id
    if not usable_ids(id, span_id, trace_id):
        return unreadable_row(row)
    parents = [parent for parent in map(as_id, as_list(row.get("span_parents"))) if parent]
    metrics = as_object(row.get("metrics"))
    scores = as_object(row.get("scores"))
    version = as_id(row.get("_xact_id"))
    return {
        **row,
        "id": id,
        "span_id": span_id,
        "root_span_id": trace_id,
        "span_parents": parents,
        "is_root": not parents and row.get("is_root") is not False,
        "created": iso_and_seconds(row.get("created"))[0] or iso_and_seconds(metrics.get("start"))[0],
        "input": row.get("input"),
        "output": row.get("output"),
        "metadata": as_object(row.get("metadata")),
        "tags": as_list(row.get("tags")),
        "span_attributes": as_object(row.get("span_attributes")),
        "metrics": metrics,
        "error": row.get("error"),
        "scores": {name: number for name, value in scores.items() if (number := as_number(value)) is not None},
        "native": {"_xact_id": version} if version else {},
    }

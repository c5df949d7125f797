"""The one shape that every source's rows are brought to. Pointers and filters see nothing else.

A record always has these keys:

    id               the provider's own id; `TRACE:SPAN` where span ids are unique only within a trace
    span_id          text
    root_span_id     text that names the trace
    span_parents     a list, empty on a root
    is_root          true or false
    created          ISO 8601 in UTC, or null when the row has no readable time
    input, output    any JSON value
    metadata, span_attributes (name, type), metrics (start, end), scores, native    objects
    tags             a list
    error            any JSON value, null when there was none

`native.withheld` lists `input` or `output` where that is null only because the provider did not send it.
"""

from contextlib import suppress
from typing import Any, TypedDict

from apps.core.hashing import hash64
from apps.core.jsontext import storable
from apps.core.times import from_iso

Record = dict[str, Any]

MAX_ID_LENGTH = 512
_UNREADABLE_EXCERPT = 20_000


class TrafficFilter(TypedDict):
    path: str
    op: str
    values: list[str]


def new_record(*, id: str, span_id: str, trace_id: str, parent_id: str | None = None, **fields: Any) -> Record:
    return {
        "id": id,
        "span_id": span_id,
        "root_span_id": trace_id,
        "span_parents": [parent_id] if parent_id else [],
        "is_root": not parent_id,
        "created": None,
        "input": None,
        "output": None,
        "metadata": {},
        "tags": [],
        "span_attributes": {},
        "metrics": {},
        "error": None,
        "scores": {},
        "native": {},
        **fields,
    }


def score_record(
    *, id: str, trace_id: str, span_id: str | None, name: str, value: float, created: str | None
) -> Record:
    """A score that the provider keeps apart from its span, in the form of Braintrust's scorer spans.

    It joins its trace whenever it arrives. Without a span it scores the whole trace.
    """
    return new_record(
        id=f"score:{id}",
        span_id=f"score:{id}",
        trace_id=trace_id,
        parent_id=span_id,
        is_root=False,
        created=created,
        span_attributes={"name": name, "type": "score", "purpose": "scorer"},
        scores={name: value},
    )


def unreadable_record(*, reason: str, text: str) -> Record:
    """A row that could not be made into a record. It is kept and held, so that nothing vanishes uncounted."""
    text = storable(text)
    id = f"unreadable:{hash64(text) % 2**64:016x}"
    native = {"unreadable": storable(reason), "text": text[:_UNREADABLE_EXCERPT]}
    return new_record(id=id, span_id=id, trace_id=id, native=native)


def is_scorer(record: Record) -> bool:
    """Scorer spans describe a turn and are never one."""
    return record["span_attributes"].get("purpose") == "scorer"


def supersedes(new: Record, old: Record) -> bool:
    """Whether a second copy of a record should replace the stored one."""
    new_version, old_version = _version(new), _version(old)
    if new_version is not None and old_version is not None and new_version != old_version:
        return new_version > old_version
    return new["metrics"].get("end") is not None or old["metrics"].get("end") is None


def _version(record: Record) -> float | None:
    native = record["native"]
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        return int(native["_xact_id"]) if "_xact_id" in native else from_iso(native["updatedAt"])
    return None

"""Tells which format a row belongs to, from the names of its fields."""

from collections.abc import Iterable
from enum import Enum
from functools import lru_cache
from typing import Any

from apps.streams.readers.chat.columns import find_columns, is_conversation
from apps.streams.readers.rows import plain_name


class Kind(Enum):
    """The part before the dot is the code of the format."""

    BRAINTRUST_SPAN = "braintrust.span"
    LANGFUSE_OBSERVATION = "langfuse.observation"
    LANGFUSE_TRACE = "langfuse.trace"
    LANGFUSE_SCORE = "langfuse.score"
    LANGSMITH_RUN = "langsmith.run"
    LANGSMITH_FEEDBACK = "langsmith.feedback"
    OTLP_SPAN = "otlp.span"
    CHAT = "chat.row"

    def __init__(self, value: str) -> None:
        self.format = value.partition(".")[0]


_OTLP_LISTS = frozenset({"resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "instrumentationLibrarySpans"})
LIST_KEYS = _OTLP_LISTS | {
    *("data", "events", "runs", "items", "rows", "records", "results", "logs", "traces", "spans", "batches"),
    *("observations", "scores", "post", "patch", "conversations", "sessions", "chats", "threads"),
}
_MOST_FIELDS = 1_000


def recognise(row: Any) -> Kind | None:
    if type(row) is list:
        return Kind.CHAT if is_conversation({"messages": row}) else None
    if type(row) is not dict:
        return None
    observations = row.get("observations")
    if type(observations) is list and observations and type(observations[0]) is dict:
        return None
    if type(row.get("trace")) is dict and "observations" in row:
        return Kind.LANGFUSE_TRACE
    if kind := recognise_names(row):
        return kind
    return Kind.CHAT if is_conversation(row) else None


def recognise_names(names: Iterable[str]) -> Kind | None:
    names = tuple(names)[:_MOST_FIELDS]
    return _by_names(names) if len("".join(names)) < 5_000 else _by_names.__wrapped__(names)


def holds_rows(key: str, item: Any) -> bool:
    """Whether a list with this key and this item is an export's list of rows, and not a field of one row."""
    if key in _OTLP_LISTS:
        return True
    if type(item) is dict:
        if key in ("post", "patch", "observations") and "id" in item:
            return True
        if not _OTLP_LISTS.isdisjoint(item) or "trace" in item:
            return True
        if key == "spans" and ("spanId" in item or "attributes" in item):
            return True
    kind = recognise(item)
    if kind is Kind.CHAT and key == "conversations":
        return type(item) is list or is_conversation(item)
    return kind is not None


@lru_cache(maxsize=512)
def _by_names(fields: tuple[str, ...]) -> Kind | None:
    names = {plain_name(field) for field in fields}
    has_id = "id" in names
    if "spanid" in names and names & {"starttimeunixnano", "endtimeunixnano"}:
        return Kind.OTLP_SPAN
    if (has_id or "spanid" in names) and names & {"rootspanid", "xactid", "spanattributes", "spanparents"}:
        return Kind.BRAINTRUST_SPAN
    if names & {"id", "runid"} and (
        names & {"runtype", "dottedorder", "parentrunid", "parentrunids"}
        or ("traceid" in names and names & {"inputs", "outputs", "operation"})
    ):
        return Kind.LANGSMITH_RUN
    if {"id", "runid", "key", "score"} <= names:
        return Kind.LANGSMITH_FEEDBACK
    if {"id", "traceid", "starttime"} <= names and names & {"type", "parentobservationid", "projectid", "level"}:
        return Kind.LANGFUSE_OBSERVATION
    if {"id", "name", "value"} <= names and names & {"datatype", "subject", "observationid", "traceid"}:
        return Kind.LANGFUSE_SCORE
    if {"id", "timestamp"} <= names and (names & {"bookmarked", "htmlpath"} or {"release", "tags"} <= names):
        return Kind.LANGFUSE_TRACE
    return Kind.CHAT if find_columns(fields).is_table else None

"""A span, however it was encoded, as a record."""

from typing import Any

from apps.connections.providers.records import Record
from apps.connections.providers.values import as_id, fill
from apps.core import jsontext
from apps.core.times import LATEST_TIME, to_iso
from apps.streams.readers.otlp.attributes import event_messages, fold_lists

MAX_VALUE_DEPTH = 30
MAX_RESOURCE_BYTES = 256 * 1024

_STANDARD = {
    "user_id": (
        *("user.id", "enduser.id", "enduser.pseudo.id", "langfuse.user.id", "gen_ai.user.id"),
        *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId", "langsmith.metadata.user_id"),
    ),
    "session_id": (
        *("session.id", "gen_ai.conversation.id", "langfuse.session.id", "traceloop.association.properties.session_id"),
        *("ai.telemetry.metadata.sessionId", "langsmith.metadata.session_id", "langsmith.metadata.thread_id"),
    ),
    "environment": ("langfuse.environment", "deployment.environment.name", "deployment.environment"),
    "agent_version": ("gen_ai.agent.version", "langfuse.version", "langfuse.release", "service.version"),
}
_KIND_KEYS = (
    *("openinference.span.kind", "langfuse.observation.type", "langsmith.span.kind", "traceloop.span.kind"),
    *("gen_ai.operation.name", "llm.request.type", "ai.operationId"),
)
_TYPES = {
    **dict.fromkeys(("llm", "generation", "chat", "completion", "text_completion", "generate_content"), "llm"),
    **dict.fromkeys(("dogenerate", "dostream"), "llm"),
    **dict.fromkeys(("tool", "execute_tool", "toolcall"), "tool"),
}
_TAG_KEYS = ("langfuse.trace.tags", "tag.tags")


class BadSpan(Exception):
    """Its text is the reason that the span is held for."""


def too_deep() -> BadSpan:
    return BadSpan(f"An attribute of the span is nested more than {MAX_VALUE_DEPTH} levels deep.")


def shared_attributes(resource: dict[str, Any]) -> dict[str, Any]:
    """Every span gets a copy, so a large resource would multiply the size of a request."""
    if len(jsontext.encode(resource)) > MAX_RESOURCE_BYTES:
        raise BadSpan(f"The attributes of the span's resource exceed {MAX_RESOURCE_BYTES // 1024} KiB.")
    return resource


def span_record(
    *,
    trace_id: str,
    span_id: str,
    parent_id: str,
    name: str,
    start: int,
    end: int,
    attributes: dict[str, Any],
    events: list[dict[str, Any]],
    failure: str | None,
    resource: dict[str, Any],
    scope: str,
) -> Record:
    """Ids are lower-case hex and times are nanoseconds. `failure` is the message of an error status."""
    if len(trace_id) != 32 or len(span_id) != 16 or not trace_id.strip("0") or not span_id.strip("0"):
        raise BadSpan("The span needs a trace id of 16 bytes and a span id of 8 bytes, neither all zero.")
    if len(parent_id) > 16:
        raise BadSpan("The id of the span's parent is longer than 8 bytes.")
    parents = [parent_id] if parent_id.strip("0") else []
    native: dict[str, Any] = {"format": "otlp", "scope": scope}
    if events:
        native["events"] = events
        attributes = event_messages(events) | attributes
    metadata = fold_lists(attributes)
    _fill_standard(metadata, metadata)
    for key, value in resource.items():
        metadata.setdefault(key, value)
    _fill_standard(metadata, resource)
    metrics = {key: time for key, nanos in (("start", start), ("end", end)) if (time := seconds(nanos))}
    return {
        "id": f"{trace_id}:{span_id}",
        "span_id": span_id,
        "root_span_id": trace_id,
        "span_parents": parents,
        "is_root": not parents,
        "created": to_iso(metrics["start"]) if "start" in metrics else None,
        "input": metadata.get("input.value"),
        "output": metadata.get("output.value"),
        "metadata": metadata,
        "tags": next((tags for key in _TAG_KEYS if type(tags := metadata.get(key)) is list), []),
        "span_attributes": {"name": name, "type": _span_type(metadata)},
        "metrics": metrics,
        "error": None if failure is None else failure or _exception(events) or "error",
        "scores": {},
        "native": native,
    }


def seconds(nanos: int) -> float | None:
    return nanos / 1e9 if 0 < nanos <= LATEST_TIME * 10**9 else None


def _fill_standard(metadata: dict[str, Any], source: dict[str, Any]) -> None:
    for target, keys in _STANDARD.items():
        for key in keys:
            if key in source:
                fill(metadata, target, as_id(source[key]))


def _span_type(metadata: dict[str, Any]) -> str:
    for key in _KIND_KEYS:
        if type(kind := metadata.get(key)) is str:
            return _TYPES.get(kind.rpartition(".")[2].lower(), "task")
    if "gen_ai.tool.name" in metadata:
        return "tool"
    return "llm" if "gen_ai.request.model" in metadata else "task"


def _exception(events: list[dict[str, Any]]) -> Any:
    return next((event["attributes"].get("exception.message") for event in events if event["name"] == "exception"), "")

"""Lists that instrumentations flatten into `prefix.N.rest` attributes, and messages that they log as events."""

import re
from functools import lru_cache
from typing import Any

from apps.connections.providers.values import decode_text

_INDEXED = re.compile(r"(.+?)\.([0-9]{1,6})(?:\.(?:message\.|message_content\.)?(.+))?", re.DOTALL)
_LONGEST_KEY = 256
_DEEPEST_FOLD = 8
_EVENT_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def fold_lists(attributes: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Add a list at each prefix, in numeric order. The flat keys stay at the top level, and win over a list."""
    lists: dict[str, dict[int, dict[str, Any]]] = {}
    for key, value in attributes.items():
        if len(key) <= _LONGEST_KEY and (parts := _split(key)):
            prefix, index, rest = parts
            lists.setdefault(prefix, {}).setdefault(index, {})[rest] = value
    if depth and lists:
        attributes = {key: value for key, value in attributes.items() if len(key) > _LONGEST_KEY or not _split(key)}
    for prefix, items in lists.items():
        attributes.setdefault(prefix, [_item(items[index], depth + 1) for index in sorted(items)])
    return attributes


def event_messages(events: list[dict[str, Any]]) -> dict[str, Any]:
    """What the GenAI conventions put on events, under the attribute names that they use on spans."""
    found: dict[str, Any] = {}
    inputs, outputs = [], []
    for event in events:
        name, attributes = event["name"], event["attributes"]
        if name in _EVENT_ROLES:
            inputs.append(_message(attributes, _EVENT_ROLES[name]))
        elif name == "gen_ai.choice":
            outputs.append(_message(attributes, "assistant"))
        elif name.startswith("gen_ai."):
            found |= attributes
    for key, messages in (("gen_ai.input.messages", inputs), ("gen_ai.output.messages", outputs)):
        if messages:
            found.setdefault(key, messages)
    return found


@lru_cache(maxsize=8192)
def _split(key: str) -> tuple[str, int, str] | None:
    match = _INDEXED.fullmatch(key)
    return (match[1], int(match[2]), match[3] or "") if match else None


def _item(fields: dict[str, Any], depth: int) -> Any:
    if len(fields) == 1 and "" in fields:
        return fields[""]
    if depth < _DEEPEST_FOLD:
        fields = fold_lists(fields, depth)
    # OpenInference's name for content that comes in parts.
    if "contents" in fields and "content" not in fields:
        fields["content"] = fields.pop("contents")
    return fields


def _message(attributes: dict[str, Any], role: str) -> dict[str, Any]:
    body = decode_text(attributes.get("gen_ai.event.content"))
    fields = dict(body if type(body) is dict else attributes)
    inner = fields.pop("message", None)
    if type(decoded := decode_text(inner)) is dict and not decoded.keys().isdisjoint(("role", "content", "tool_calls")):
        fields |= decoded
    elif inner is not None:
        fields["content"] = inner
    blocks = decode_text(fields.get("content"))
    if type(blocks) is list and blocks and all(type(block) is dict for block in blocks):
        fields["content"] = blocks
    return {"role": role, **fields}

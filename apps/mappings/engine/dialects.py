"""Chat messages as the common model APIs and frameworks spell them."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from apps.conversations.turns import AGENT, USER

from .pointers import opened
from .reprs import from_repr, is_repr

SYSTEM = "system"
TOOL = "tool"

INTERNAL_ROLES = {"system": SYSTEM, "developer": SYSTEM, "tool": TOOL, "function": TOOL}
_ROLES = {
    **dict.fromkeys(("user", "human", "humanmessage", "customer"), USER),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot", "aimessage", "aimessagechunk"), AGENT),
    **dict.fromkeys(("toolmessage", "tool-call", "tool-response"), TOOL),
    "systemmessage": SYSTEM,
    **INTERNAL_ROLES,
}
_WRAPPERS = ("message", "kwargs", "data", "content")
_LISTS = ("messages", "choices", "generations", "candidates", "contents", "output", "input")
_CONTENT_KEYS = ("content", "parts", "contents", "blocks", "text")
_TEXT_TYPES = (None, "text", "input_text", "output_text")
_CALL_TYPES = ("function_call", "tool_use", "tool_call", "tool-call", "custom_tool_call")
_RESULT_TYPES = ("function_call_output", "tool_result", "tool_call_response", "tool-result", "custom_tool_call_output")
_CALL_KEYS = ("function_call", "functionCall", "toolUse", "tool_call")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "tool_call_result")
_CALLING_KEYS = frozenset({"tool_calls", "function_call", "additional_kwargs"})
_ID_KEYS = ("call_id", "tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "id")
_MAX_NESTING = 4


class Call(Struct):
    """A request for a tool, its answer, or both."""

    id: Any = None
    name: Any = None
    arguments: Any = None
    result: Any = None
    error: Any = None


class Message(Struct):
    role: str
    text: str
    calls: list[Call]
    results: list[Call]

    @property
    def asks_for_tool(self) -> bool:
        return any(call.result is None and not call.error for call in self.calls)


def known_role(name: Any) -> str | None:
    return _ROLES.get(name) or _ROLES.get(name.lower().rpartition(".")[2]) if type(name) is str else None


def latest_first(value: Any, depth: int = 0) -> Iterator[Message]:
    """The messages of a list, of a request or response that holds one, or of a single message, from the last back."""
    value = opened(value)
    if type(value) is str and is_repr(value):
        value = from_repr(value)
    if message := read_message(value):
        yield message
    elif depth < _MAX_NESTING and type(value) is list:
        for item in reversed(value):
            yield from latest_first(item, depth + 1)
    elif depth < _MAX_NESTING and type(value) is dict:
        for key in _LISTS:
            if type(value.get(key)) is list:
                yield from latest_first(value[key], depth + 1)
                return


def read_message(item: Any, depth: int = 0) -> Message | None:
    if type(item) is not dict:
        is_pair = type(item) is list and len(item) == 2 and type(item[1]) is str
        return Message(role, item[1], [], []) if is_pair and (role := known_role(item[0])) else None
    kind = item.get("type")
    if kind in _CALL_TYPES and "role" not in item:
        return Message(AGENT, "", [_call(item)], [])
    if kind in _RESULT_TYPES and "role" not in item:
        return Message(TOOL, "", [], [_result(item)])
    role = known_role(item.get("role")) or known_role(kind)
    if role and (kind != "function" or "function" not in item) and type(item.get("data")) is not dict:
        return message_of(role, item, _first(item, _CONTENT_KEYS))
    if depth < _MAX_NESTING:
        for key in _WRAPPERS:
            if type(item.get(key)) is dict and (message := read_message(item[key], depth + 1)):
                return message
    return None


def message_of(role: str, item: dict[str, Any], content: Any) -> Message:
    """A message whose role and content have been found already."""
    if role == TOOL and (item.get("tool_call_id") or not _has_results(content)):
        failed = item.get("status") == "error"
        answer = Call(item.get("tool_call_id"), item.get("name"), None, *_result_or_error(content, failed))
        return Message(TOOL, "", [], [answer])
    if type(content) is str and content[:1].isalnum() and _CALLING_KEYS.isdisjoint(item):
        return Message(role, content, [], [])  # By far the commonest, and a history has many.
    message = Message(role, "", [], [])
    blocks = _blocks(content)
    if blocks is None:
        message.text = content if type(content) is str and content.strip() else ""
    else:
        _read_blocks(blocks, message)
    if role == AGENT and not message.calls:
        extra = item.get("additional_kwargs")
        listed = opened(item.get("tool_calls") or (extra.get("tool_calls") if type(extra) is dict else None))
        if type(listed) is not list:
            listed = [item.get("function_call")]
        message.calls = [_call(call) for call in listed if type(call) is dict]
        if not message.text and type(item.get("refusal")) is str:
            message.text = item["refusal"].strip()
    return message


def block_text(block: Any) -> str | None:
    """The words of a text block. Thinking, images and tool blocks have none."""
    if type(block) is dict:
        block = _undotted(block)
        if block.get("type", block.get("block_type")) not in _TEXT_TYPES or block.get("thought"):
            return None
        block = block.get("text", block.get("content") if "type" in block else None)
    return block if type(block) is str and block.strip() else None


def _blocks(content: Any) -> list[Any] | None:
    # Attributes hold only scalars, so instrumentations write a list of blocks as JSON text.
    if type(content) is str and content.startswith("[{"):
        blocks = opened(content)
        return blocks if type(blocks) is list and all(map(_is_block, blocks)) else None
    return content if type(content) is list else [content] if type(content) is dict else None


def _is_block(block: Any) -> bool:
    if type(block) is not dict:
        return False
    if "type" in block:
        return block["type"] in (*_TEXT_TYPES, *_CALL_TYPES, *_RESULT_TYPES, "thinking", "image", "image_url")
    return len(block) == 1 and next(iter(block)) in ("text", *_CALL_KEYS, *_RESULT_KEYS)


def _has_results(content: Any) -> bool:
    return any(
        type(block) is dict and (block.get("type") in _RESULT_TYPES or _first(block, _RESULT_KEYS))
        for block in _blocks(content) or ()
    )


def _read_blocks(blocks: list[Any], message: Message) -> None:
    texts = []
    for block in blocks:
        if text := block_text(block):
            texts.append(text)
        elif type(block) is dict:
            block = _undotted(block)
            kind = block.get("type", block.get("block_type"))
            if kind in _CALL_TYPES:
                message.calls.append(_call(block))
            elif kind in _RESULT_TYPES:
                message.results.append(_result(block))
            elif type(inner := _first(block, _CALL_KEYS)) is dict:
                message.calls.append(_call(inner))
            elif type(inner := _first(block, _RESULT_KEYS)) is dict:
                message.results.append(_result(inner))
    message.text = "\n".join(texts)


def _call(item: dict[str, Any]) -> Call:
    item = _undotted(item)
    if type(item.get("function")) is dict:
        item = item | item["function"]
    name = _first(item, ("name", "toolName", "tool_name"))
    arguments = _first(item, ("arguments", "args", "input", "tool_kwargs"))
    return Call(_first(item, _ID_KEYS), name, arguments, item.get("result"), item.get("error"))


def _result(item: dict[str, Any]) -> Call:
    value = _first(item, ("result", "response", "output", "content"))
    failed = bool(item.get("is_error")) or item.get("status") == "error"
    return Call(_first(item, _ID_KEYS), _first(item, ("name", "toolName")), None, *_result_or_error(value, failed))


def _result_or_error(value: Any, failed: bool) -> tuple[Any, Any]:
    if type(value) is dict and value.keys() == {"type", "value"}:
        value, failed = value["value"], failed or value["type"] in ("error-text", "error-json")
    if type(value) is list and value and all(texts := [block_text(block) for block in value]):
        value = "\n".join(filter(None, texts))
    return (None, value or "error") if failed else (value, None)


def _undotted(item: dict[str, Any]) -> dict[str, Any]:
    """Flattened attributes keep a prefix on each key, as in `tool_call.function.name`."""
    if item and "." in next(iter(item)):
        return {key.rpartition(".")[2]: value for key, value in item.items()}
    return item


def _first(item: dict[str, Any], keys: tuple[str, ...]) -> Any:
    for key in keys:
        if (value := item.get(key)) is not None and value != "":
            return value
    return None

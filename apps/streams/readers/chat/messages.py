"""One message, in any of the dialects that chat logs use."""

from typing import Any

import msgspec

from apps.connections.providers.values import as_id, as_list, as_object, as_text, decode_text
from apps.core import jsontext
from apps.streams.readers.chat.columns import ROLES, Columns
from apps.streams.readers.dates import Moment
from apps.streams.readers.rows import plain_name

_TEXT_BLOCKS = (None, "text", "input_text", "output_text", "refusal")
_CALL_BLOCKS = ("tool_use", "tool_call", "tool-call", "function_call", "server_tool_use")
_RESULT_BLOCKS = ("tool_result", "tool-result", "tool_call_response", "function_call_output")
_MEDIA = ("image", "audio", "video", "file", "document")
_TRUTH = dict.fromkeys(("true", "1", "yes", "y"), True) | dict.fromkeys(("false", "0", "no", "n"), False)


class BadRow(Exception):
    """Its text is the reason that the row is held for."""


class ToolUse(msgspec.Struct, array_like=True, gc=False):
    """A call, or the result of one."""

    id: str
    name: str
    text: str
    is_result: bool = False
    failed: bool = False


class Message(msgspec.Struct, array_like=True, gc=False):
    role: str  # user, assistant, system or tool
    text: str
    time: Moment | None = None
    tools: list[ToolUse] = []
    learnings: Any = None


def unwrapped(item: dict[str, Any]) -> dict[str, Any]:
    """LangChain keeps a message's fields under `data` or `kwargs`."""
    inner = item.get("data") or item.get("kwargs")
    if type(inner) is dict and "content" in inner and "content" not in item:
        class_name = as_list(item.get("id"))[-1:]
        return {"type": class_name[0] if class_name else item.get("type"), **inner}
    return item


def read_message(row: dict[str, Any], columns: Columns) -> Message:
    role, content = _role(row, columns), row[columns.text] if columns.text else None
    tools: list[ToolUse] = []
    if role == "call":
        role, content, tools = "assistant", "", [_call(as_object(decode_text(content)) or row)]
    elif role == "tool":
        content, tools = "", [_result(row, row.get("output") if content is None else content)]
    text = content if type(content) is str else read_content(content, tools)
    if role == "assistant":
        tools += read_calls(row)
        text = text or as_text(row.get("refusal"))
    elif role == "user" and tools and not text:
        role = "tool"
    return Message(role, text, None, tools, read_learnings(row, columns))


def read_learnings(row: dict[str, Any], columns: Columns) -> Any:
    """An empty list says that none were used, which differs from saying nothing."""
    value = row[columns.learnings] if columns.learnings else None
    return None if value == "" else decode_text(value)


def read_calls(row: dict[str, Any]) -> list[ToolUse]:
    tools = []
    for call in as_list(decode_text(row.get("tool_calls") or row.get("toolCalls"))):
        if type(call) is dict:
            tools.append(_call(call))
            if call.get("result") is not None or call.get("error"):
                tools.append(_result(call, call.get("result")))
    if type(call := row.get("function_call")) is dict:
        tools.append(_call(call))
    return tools


def read_content(content: Any, tools: list[ToolUse]) -> str:
    """The text of some content. Its tool blocks are added to `tools`."""
    if content is None:
        return ""
    if type(content) not in (list, dict):
        return _as_text(content)
    texts, media = [], []
    for block in content if type(content) is list else [content]:
        if type(block) is not dict:
            texts.append(read_content(block, tools))
            continue
        kind = block.get("type")
        if call := block.get("functionCall") or block.get("toolUse") or (kind in _CALL_BLOCKS and block):
            tools.append(_call(as_object(call)))
        elif result := block.get("functionResponse") or block.get("toolResult") or (kind in _RESULT_BLOCKS and block):
            result = as_object(result)
            body = next((result[key] for key in ("content", "output", "result", "response") if key in result), None)
            tools.append(_result(result, body))
        elif kind in _TEXT_BLOCKS and not block.get("thought"):
            key = next((key for key in ("text", "content", "parts", "value", "refusal") if key in block), None)
            if key is None and block is content and block:
                raise BadRow("The content of a message is an object with no text in it.")
            texts.append(read_content(block.get(key), tools))
        else:
            media += [f"[{name}]" for name in _MEDIA if name in as_text(kind)]
    return "\n".join(filter(None, texts)) or " ".join(media)


def _role(row: dict[str, Any], columns: Columns) -> str:
    for key in columns.roles:
        value = row[key]
        if type(value) is dict:
            value = value.get("role") or value.get("type")
        if type(value) is str and (role := ROLES.get(value) or ROLES.get(plain_name(value))):
            return role
    for key, means_user in ((columns.from_user, True), (columns.from_agent, False)):
        if key and (truth := _TRUTH.get(str(row[key]).strip().lower())) is not None:
            return "user" if truth == means_user else "assistant"
    named = _as_text(row[columns.roles[0]])[:60] if columns.roles else ""
    cause = f'The role "{named}" is not known.' if named else "A message has no role."
    raise BadRow(f"{cause} Use user or assistant (or system or tool).")


def _call(call: dict[str, Any]) -> ToolUse:
    function = as_object(call.get("function")) or call
    arguments = next((function[key] for key in ("arguments", "args", "input") if key in function), None)
    return ToolUse(_call_id(call), as_text(function.get("name") or call.get("toolName")), _as_text(arguments))


def _result(result: dict[str, Any], body: Any) -> ToolUse:
    if type(body) is list and all(
        as_object(block).keys() <= {"type", "text"} and type(block) is dict for block in body
    ):
        body = read_content(body, []) or body
    failed = bool(result.get("is_error") is True or result.get("error") or result.get("status") == "error")
    name = as_text(result.get("name") or result.get("tool_name") or result.get("toolName"))
    return ToolUse(_call_id(result), name, _as_text(result.get("error") or body), is_result=True, failed=failed)


def _call_id(block: dict[str, Any]) -> str:
    keys = ("tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId", "id")
    return next((id for key in keys if (id := as_id(block.get(key)))), "")


def _as_text(value: Any) -> str:
    return value if type(value) is str else "" if value is None else jsontext.encode(value).decode()

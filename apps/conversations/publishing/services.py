import time
import uuid
from typing import Any, NamedTuple

from apps.conversations.admission import admit
from apps.conversations.barring import Barred
from apps.conversations.turns import LearningUse, NewMessage, NewTurn
from apps.core import jsontext
from apps.core.background import wake
from apps.core.hashing import hash64
from apps.core.wire import InvalidValue

DEFAULT_AGENT_VERSION = "agent-v0"

_TEXTS = ("content", "shadow_content", "expert_content", "interacted_image_url", "image_encoding")
_LISTS = ("tools_used", "citations", "retrieved_learnings")
_FAILED = frozenset({"error", "failed", "failure", "timeout"})


class Published(NamedTuple):
    request_id: str
    stored: int
    """Messages; none if the project already had this request."""

    skipped: list[int]
    """The places of the items that had nothing in them."""

    barred: Barred | None


def publish(project_id: int, request: dict[str, Any]) -> Published:
    """Store a valid publish request, whole or not at all."""
    arrival = time.time_ns()
    request_id = request.get("request_id") or str(uuid.uuid4())
    origin, messages, skipped = f"request:{request_id}", [], []
    for number, item in enumerate(request["interaction_data_list"]):
        if _is_empty(item):
            skipped.append(number)
        else:
            messages.append(_message(item, origin=origin, number=number, arrival=arrival))
    if not messages:
        raise InvalidValue(
            "No item has any text, image, tool, citation, learning or action.", loc=("body", "interaction_data_list")
        )
    turn = NewTurn(
        origin=origin,
        user_id=request["user_id"],
        session_id=request["session_id"],
        created_at=min(message.created_at for message in messages),
        messages=messages,
        agent_version=request["agent_version"] or DEFAULT_AGENT_VERSION,
        source=request["source"],
        holdout=request.get("retrieval_experiment_arm") == "holdout",
        finishes=request["session_finished"],
        evaluation_only=request["evaluation_only"],
    )
    (admitted,) = admit(project_id, [turn], active_at=arrival / 1e9)
    if turn.finishes and admitted.added:
        wake()
    return Published(request_id, admitted.added, skipped, admitted.barred)


def _is_empty(item: dict[str, Any]) -> bool:
    has_text = any(item.get(name, "").strip() for name in _TEXTS)
    return not (has_text or item["user_action"] != "none" or any(item.get(name) for name in _LISTS))


def _message(item: dict[str, Any], *, origin: str, number: int, arrival: int) -> NewMessage:
    created_at = item.get("created_at", arrival // 10**9)
    learnings = [LearningUse(use["kind"], use["learning_id"]) for use in item.get("retrieved_learnings", ())]
    learnings += [
        LearningUse(use["kind"], use["real_id"], cited=True, title=use.get("title", ""))
        for use in item.get("citations", ())
        if use["real_id"]
    ]
    return NewMessage(
        key=hash64(f"{origin}\0{number}"),
        role=item["role"],
        content=_content(item),
        created_at=created_at,
        # Times are whole seconds, so requests within one second are kept apart by their arrival.
        position=(created_at, arrival, number),
        shadow=item.get("shadow_content", ""),
        learnings=tuple(dict.fromkeys(learnings)),
        tool_calls=tuple(map(_tool_call, item.get("tools_used", ()))),
    )


def _content(item: dict[str, Any]) -> str:
    text = item.get("content", "")
    if not text.strip() and (item.get("interacted_image_url") or item.get("image_encoding")):
        text = f"[image: {url}]" if (url := item.get("interacted_image_url")) else "[image]"
    if item["user_action"] != "none":
        action = f"[{item['user_action']}: {item['user_action_description']}]"
        return f"{text}\n{action}" if text else action
    return text


def _tool_call(use: dict[str, Any]) -> dict[str, str]:
    arguments, result, status = use.get("tool_data"), None, _as_text(use.get("status"))
    if isinstance(arguments, dict):
        name = "output" if "output" in arguments else "result"
        result, arguments = arguments.get(name), {key: value for key, value in arguments.items() if key != name}
        arguments = arguments["input"] if arguments.keys() == {"input"} else arguments or None
    failed = status.lower() in _FAILED
    return {
        "name": use["tool_name"],
        "arguments": _as_text(arguments),
        "result": _as_text(result) or ("" if failed else status),
        "error": status if failed else "",
    }


def _as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else jsontext.encode(value).decode()

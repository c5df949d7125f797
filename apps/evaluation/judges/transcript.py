"""A session's messages as data for a judge, shortened to fit if they must be."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from apps.conversations.admission.sessions import is_user
from apps.conversations.models import Message
from apps.conversations.turns import AGENT_ROLES
from apps.core import bulk, jsontext
from apps.llm.errors import PromptTooLong
from apps.llm.masking import value_around
from apps.llm.tokens import estimate_tokens

ENDING = 2
"""This many last messages are shortened last."""

_WHOLE = 2**31
_GAP_TOKENS = 20
# Local model servers read these as the end of a message, wherever they stand. A JSON escape keeps them text.
_CONTROL_TOKEN = re.compile(r"<(?=[|｜]|/?[a-z_]+>)|\[(?=/?[A-Z_]+\])|[\x85\u2028\u2029]")


class Line(NamedTuple):
    id: int
    """Its place in the session, from 1: how the judge refers to it."""

    pk: int
    role: str
    text: str
    created_at: float
    tools: list[dict[str, Any]]
    learnings: list[int]


class Rendered(NamedTuple):
    text: str
    cuts: tuple[str, ...]


class _Limits(NamedTuple):
    """In characters, apart from the number of tool calls in one message."""

    tool_calls: int
    tool_text: int
    agent_text: int
    user_text: int
    key_text: int


_STEPS = (
    _Limits(_WHOLE, _WHOLE, _WHOLE, _WHOLE, _WHOLE),
    _Limits(_WHOLE, 2_000, _WHOLE, _WHOLE, _WHOLE),
    _Limits(20, 300, _WHOLE, _WHOLE, _WHOLE),
    _Limits(20, 300, 2_000, 8_000, 32_000),
    _Limits(6, 120, 400, 2_000, 8_000),
)
_CUTS = {
    "calls": "Tool calls left out: {}.",
    "tool": "Tool inputs and outputs shortened: {}.",
    "text": "Messages shortened: {}.",
    "gap": "Messages left out: {}.",
}


def read_lines(session_id: int) -> list[Line]:
    columns = (*Message.IN_ORDER, "id", "role", "content", "created_at", "tool_calls", "learnings")
    rows = sorted(bulk.lookup(Message, columns, by=("session_id",), keys=[(session_id,)]))
    return [
        Line(
            number,
            pk,
            "user" if is_user(role) else "agent" if role.lower() in AGENT_ROLES else role.lower(),
            text,
            created_at,
            jsontext.decode(tools) if tools else [],
            list(dict.fromkeys(learning for learning, _ in jsontext.decode(uses))) if uses else [],
        )
        for number, (_, _, _, pk, role, text, created_at, tools, uses) in enumerate(rows, 1)
    ]


def as_data(value: dict[str, Any]) -> str:
    """One line of JSON, which no text inside it can break out of."""
    return _CONTROL_TOKEN.sub(lambda found: f"\\u{ord(found[0]):04x}", jsontext.encode(value).decode())


def clip(text: str, limit: int) -> str:
    """Keeps both ends. Half of a private value could not be recognised and masked, so it goes with the middle."""
    if len(text) <= limit:
        return text
    start, end = value_around(text, limit - limit // 3)[0], value_around(text, len(text) - limit // 3)[1]
    return f"{text[:start]} [... {end - start} characters left out ...] {text[end:]}"


def clip_to_tokens(text: str, tokens: int) -> str:
    limit = len(text)
    while (size := estimate_tokens(as_data({"": clip(text, limit)}))) > tokens and limit:
        limit = int(limit * 0.9 * tokens / size)
    return clip(text, limit)


def render(lines: Sequence[Line], room: int, *, focus: Collection[int] = ()) -> Rendered:
    """Tool output gives way first, then the agent's replies. The goal, the ending and the ids in `focus` go last."""
    goal = [line.id for line in lines if line.role == "user"][:1]
    key = list(dict.fromkeys([*focus, *(line.id for line in reversed(lines[-ENDING:])), *goal]))
    tight = min(2_000, room // (len(key) + 1))
    for limits in (*_STEPS, _Limits(2, 60, min(200, tight), min(600, tight), tight)):
        shown = {line.id: _show(line, limits, is_key=line.id in key) for line in lines}
        sizes = {id: estimate_tokens(text) + 1 for id, (text, _) in shown.items()}
        if sum(sizes.values()) <= room:
            return _join(lines, shown)

    latest_first = sorted(lines, key=lambda line: (line.role != "user", -line.id))
    kept, room = {}, room - _GAP_TOKENS
    for id in dict.fromkeys([*key, *(line.id for line in latest_first)]):
        if (size := sizes[id] + _GAP_TOKENS) <= room:
            kept[id], room = shown[id], room - size
        elif id in key:
            raise PromptTooLong("The model's context is too small for even the start and end of the conversation.")
    return _join(lines, kept)


def message_keys(lines: Sequence[Line], ids: Iterable[int], *, role: str | None = None) -> list[int]:
    """The primary keys of the messages that a judge cited. An id that names no such message is dropped."""
    known = {line.id: line.pk for line in lines if role in (None, line.role)}
    return [known[id] for id in dict.fromkeys(ids) if id in known]


def _show(line: Line, limits: _Limits, *, is_key: bool) -> tuple[str, list[str]]:
    """The line, and the kind of each cut made in it."""
    limit = limits.key_text if is_key else limits.user_text if line.role == "user" else limits.agent_text
    cuts = ["text"] * (len(line.text) > limit)
    value: dict[str, Any] = {"id": line.id, "role": line.role}
    if tools := line.tools[-limits.tool_calls :]:
        parts = [{name: str(text) for name, text in tool.items() if text} for tool in tools]
        cuts += ["tool" for part in parts for text in part.values() if len(text) > limits.tool_text]
        if left_out := len(line.tools) - len(tools):
            value["earlier_tool_calls_left_out"] = left_out
            cuts += ["calls"] * left_out
        value["tool_calls"] = [{name: clip(text, limits.tool_text) for name, text in part.items()} for part in parts]
    return as_data(value | {"text": clip(line.text, limit)}), cuts


def _join(lines: Sequence[Line], shown: dict[int, tuple[str, list[str]]]) -> Rendered:
    texts, cuts, gap = [], Counter[str](), 0
    for line in lines:
        if line.id not in shown:
            gap += 1
            continue
        if gap:
            texts.append(as_data({"messages_left_out": gap}))
            cuts["gap"], gap = cuts["gap"] + gap, 0
        texts.append(shown[line.id][0])
        cuts.update(shown[line.id][1])
    return Rendered("\n".join(texts), tuple(words.format(cuts[kind]) for kind, words in _CUTS.items() if cuts[kind]))

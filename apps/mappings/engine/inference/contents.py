"""What one span holds, by path: single values, lists of messages and other lists."""

import re
from collections import deque
from itertools import islice
from typing import Any

from msgspec import Struct

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT, USER

from ..dialects import SYSTEM, latest_first, read_message
from ..pointers import child_path, children, opened
from ..reprs import is_repr
from ..values import text_blocks
from .names import is_plumbing

MAX_PATH_LENGTH = 512
_MAX_NODES = 400
_MAX_DEPTH = 7
_MAX_ITEMS = 4
_MAX_MESSAGES = 200
_BOOKKEEPING = frozenset(
    "id span_id root_span_id span_parents is_root created tags span_attributes metrics error scores native "  # noqa: SIM905
    "context origin expected audit_data comments org_id project_id log_id".split()
)
# These repeat, one attribute at a time, a list that the record also has whole.
FLATTENED = re.compile(r"\.\d+(\.|$)")


class Dialog(Struct):
    said: list[tuple[str, str]]
    """Roles and texts in order, without the steps in between."""

    instructions: str
    """How the system prompt begins."""

    asks_for_tool: bool
    is_printed: bool
    """Logged as Python prints it, which SDKs often cut short."""

    @property
    def question(self) -> str:
        return next((text for role, text in reversed(self.said) if role == USER), "")

    @property
    def reply(self) -> str:
        return self.said[-1][1] if self.said and self.said[-1][0] == AGENT and not self.asks_for_tool else ""


class Contents:
    def __init__(self, span: Record) -> None:
        self.scalars: dict[str, Any] = {}
        self.transforms: dict[str, str] = {}
        """For the scalars that a transform made."""
        self.dialogs: dict[str, Dialog] = {}
        self.lists: dict[str, list[Any]] = {}
        queue = deque(
            (child_path("", key), value, 1)
            for key, value in span.items()
            if key not in _BOOKKEEPING and not key.startswith("_")
        )
        for _ in range(_MAX_NODES):
            if not queue:
                break
            path, value, depth = queue.popleft()
            for key, child in self._take(path, value) if depth < _MAX_DEPTH else ():
                if child is not None and len(inner := child_path(path, key)) <= MAX_PATH_LENGTH and "\n" not in inner:
                    queue.append((inner, child, depth + 1))

    def _take(self, path: str, logged: Any) -> list[tuple[Any, Any]]:
        """Note a value, and give what is worth looking at inside it."""
        value = opened(logged)
        may_be_messages = is_repr(value) if type(value) is str else type(value) is list or read_message(value)
        dialog = may_be_messages and path != "/metadata" and _dialog(value)
        if dialog:
            self.dialogs[path] = dialog
        if type(value) not in (dict, list):
            if value is not None and value != "":
                self.scalars[path] = value
                if value != logged:
                    self.transforms[path] = "json"
            return []
        if type(value) is dict:
            wanted = ((key, child) for key, child in value.items() if not (is_plumbing(key) or FLATTENED.search(key)))
            return list(islice(wanted, _MAX_NODES))
        if dialog:
            # Among a function's arguments, only one may be the messages.
            others = (item for item in value if type(item) not in (dict, list) and not is_repr(str(item)))
            return [] if next(others, None) is None else _first_items(value)
        if logged is value and all(type(item) is dict for item in value) and type(text := text_blocks(value)) is str:
            self.scalars[path], self.transforms[path] = text, "text_blocks"
            return []
        self.lists[path] = value
        return _first_items(value)


def _first_items(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(islice(children(items), _MAX_ITEMS))


def _dialog(value: Any) -> Dialog | None:
    latest = list(islice(latest_first(value), _MAX_MESSAGES))
    if not any(message.text or message.calls for message in latest):
        return None
    said = [(each.role, each.text) for each in reversed(latest) if each.role in (USER, AGENT) and each.text]
    last = next((each for each in latest if each.role == AGENT or (each.role == USER and not each.results)), None)
    instructions = next((each.text for each in reversed(latest) if each.role == SYSTEM), "")
    item = value[-1] if type(value) is list else value
    return Dialog(said, instructions[:40], bool(last and last.asks_for_tool), type(item) is str and is_repr(item))

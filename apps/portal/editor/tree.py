"""A record as a tree whose every node knows its pointer, for people to pick values from."""

from collections import deque
from itertools import islice
from typing import Any

from msgspec import Struct, field

from apps.connections.providers.records import Record
from apps.mappings.engine.pointers import child_path, children, opened, scalar_text
from apps.mappings.engine.values import shortened

MAX_NODES = 2_000
MAX_CHILDREN = 200
MAX_DEPTH = 16
_SHOWN_TEXT = 300
_KINDS = {dict: "object", list: "array", str: "text", bool: "boolean", int: "number", float: "number"}


class Node(Struct):
    key: str
    path: str
    kind: str
    """`object`, `array`, `text`, `number`, `boolean` or `null`, after JSON logged as text has been opened."""

    text: str
    """A single value, shortened. Blank for an object or an array."""

    size: int
    """How many keys or items it has. `children` may have fewer."""

    opened: bool
    """It was logged as text that holds JSON."""

    children: list[Node] = field(default_factory=list)


def record_tree(record: Record) -> list[Node]:
    """The record's keys. In a large record, it is the deepest values that are left out."""
    top = _node("", "", record)
    queue: deque[tuple[Node, Any, int]] = deque([(top, record, 0)])
    room = MAX_NODES
    while queue:
        parent, value, depth = queue.popleft()
        for key, child in islice(children(value), min(MAX_CHILDREN, room) if depth < MAX_DEPTH else 0):
            node = _node(str(key), child_path(parent.path, key), child)
            parent.children.append(node)
            room -= 1
            if node.size:
                queue.append((node, opened(child), depth + 1))
    return top.children


def _node(key: str, path: str, logged: Any) -> Node:
    value = opened(logged)
    is_container = type(value) in (dict, list)
    was_text = type(logged) is str and value != logged
    text = "" if is_container else shortened(scalar_text(value) or "", _SHOWN_TEXT)
    kind, size = _KINDS.get(type(value), "null"), len(value) if is_container else 0
    return Node(shortened(key, _SHOWN_TEXT), path, kind, text, size, was_text)

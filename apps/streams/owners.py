"""Whom a record speaks of, when no turn says so."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from apps.connections.providers.records import Record
from apps.conversations.turns import MAX_ID_LENGTH

_NOT_A_LETTER = re.compile(r"[^a-z]")
_USER_KEY = re.compile(r"(?:user|customer|visitor|distinct)(?:id|uuid|name|email)$|^(?:end)?user$|^uid$")
_SESSION_KEY = re.compile(r"(?:session|conversation|thread|chat)(?:id|uuid)$|^(?:session|conversation|thread)$")
_LOGGED_PAIR = re.compile(r'"([\w.-]{1,80})\\*"\s{0,4}:\s{0,4}\\*"?([^"\\,}\s]{1,200})')
_CELL = re.compile(r"""[^\s"',;:|\\{}\[\]]{3,}""")
_WORD = re.compile(r"[^\W_]+")
_RARE = re.compile(r"(?=\S*[\d@])(?=\S*[^\d\W])\S{8,200}|\d{12,200}")


class Names(NamedTuple):
    users: frozenset[str] = frozenset()
    sessions: frozenset[str] = frozenset()


def is_distinctive(id: str) -> bool:
    """Whether the id is unlikely to turn up by chance, as `42` or `admin` would."""
    return len(id) <= 200 and bool(_RARE.fullmatch(id))


def labelled(record: Record) -> Names:
    """By the record's own metadata."""
    return _names(record["metadata"].items())


def mentioned(record: Record) -> Names:
    """Anywhere in it: under a key that suggests an id, or as a distinctive value under any key."""
    if "unreadable" in record["native"]:
        cells = frozenset(_CELL.findall(text := record["native"]["text"]))
        users, sessions = _names(_LOGGED_PAIR.findall(text))
        return Names(users | cells, sessions | cells)
    pairs: list[tuple[str, Any]] = []
    stack: list[tuple[str, Any]] = [("", record)]
    while stack:
        key, value = stack.pop()
        if type(value) is dict:
            stack += [(key + name if name == "id" else name, inner) for name, inner in value.items()]
        elif type(value) is list:
            stack += [(key, inner) for inner in value]
        elif type(value) is str and value.startswith(("{", "[")):
            pairs += _LOGGED_PAIR.findall(value)
        else:
            pairs.append((key, value))
    rare = {value for _, value in pairs if type(value) is str and is_distinctive(value)}
    users, sessions = _names(pairs)
    return Names(users | rare, sessions | rare)


def in_file_name(name: str) -> set[str]:
    """The ids that it may hold: what stands before a dot, and any distinctive run of its words."""
    words = list(_WORD.finditer(name := name[:255]))
    runs = (name[first.start() : last.end()] for first, last in combinations_with_replacement(words, 2))
    return {name[:at] for at, mark in enumerate(name) if mark == "."}.union(filter(is_distinctive, runs))


def _names(pairs: Iterable[tuple[str, Any]]) -> Names:
    found: tuple[set[str], set[str]] = (set(), set())
    for key, value in pairs:
        if type(value) in (str, int) and (place := _place(key[-80:])) is not None:
            found[place].add(str(value)[: MAX_ID_LENGTH + 1])
    return Names(frozenset(found[0] - {""}), frozenset(found[1] - {""}))


@lru_cache(maxsize=4096)
def _place(key: str) -> int | None:
    letters = _NOT_A_LETTER.sub("", key.lower())
    return 0 if _USER_KEY.search(letters) else 1 if _SESSION_KEY.search(letters) else None

"""Where turns list the learnings that they were given, and the reply made without them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ..pointers import Pointer, child_path
from ..references import KINDS
from .names import words
from .sample import Span
from .texts import Candidate, Source

_NAMES = frozenset({"learning", "learnings", "playbook", "playbooks"})
_ID_KEYS = ("learning_id", "learningId", "real_id", "id")


def find_references(turns: Sequence[Span]) -> tuple[Candidate, dict[str, str]] | None:
    """The list, and the settings of the rule that read its items."""
    seen: Counter[Source] = Counter()
    settings: dict[Source, dict[str, str]] = {}
    for turn in turns:
        root = None if turn.record["is_root"] else turn.trace.root_of(turn)
        for scope, span in (("current", turn), ("root", root)):
            for path, items in span.contents.lists.items() if span else ():
                is_named = not _NAMES.isdisjoint(words(path.rpartition("/")[2]))
                reading = _settings(items[0], words(path)) if items else {} if is_named else None
                if span and reading is not None:
                    source = Source(path, "json" if type(Pointer(path).get(span.record)) is str else "none", scope)
                    seen[source] += 1
                    settings[source] = settings.get(source) or reading
    if not seen:
        return None
    source, found = seen.most_common(1)[0]
    return Candidate(source, 1, found, "", "It lists learnings by kind and id."), settings[source]


def find_shadow(turns: Sequence[Span]) -> Candidate | None:
    seen = Counter(
        path
        for turn in turns
        for path, value in turn.contents.scalars.items()
        if type(value) is str and " " in value and "shadow" in words(path.rpartition("/")[2])
    )
    why = "Its name says that it is the shadow reply."
    return next((Candidate(Source(path), 1, found, "", why) for path, found in seen.most_common(1)), None)


def _settings(item: Any, path_words: tuple[str, ...]) -> dict[str, str] | None:
    """How to read an item as a learning, if it is one."""
    settings = {}
    if type(item) is dict:
        id_key = next((key for key in _ID_KEYS if key in item), None)
        if id_key is None:
            return None
        settings["idField"] = child_path("", id_key)
        if kind_key := next((key for key, value in item.items() if value in KINDS and key.isidentifier()), None):
            return settings | {"kindField": child_path("", kind_key[:100])}
    elif type(item) not in (str, int):
        return None
    if {"playbook", "playbooks"}.isdisjoint(path_words):
        return None
    return settings | {"reference_kind": "user_playbook" if "user" in path_words else "agent_playbook"}

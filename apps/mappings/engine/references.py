"""The learnings that a reply was given."""

from typing import Any

from apps.conversations.turns import MAX_ID_LENGTH, LearningUse

from .compile import Rule
from .pointers import scalar_text

KINDS = ("profile", "user_playbook", "agent_playbook")
MAX_REFERENCES = 1_000
_MAX_TITLE_LENGTH = 1_000
_MAX_TEXT_LENGTH = 10_000

Captured = tuple[str, tuple[LearningUse, ...]]
"""A capture state and, when that is `valid`, the learnings."""

NOT_CAPTURED: Captured = "missing", ()
MALFORMED: Captured = "malformed", ()


def capture(items: Any, rule: Rule) -> Captured:
    """All of a list or none of it: a part would pass for everything that the reply was given."""
    if type(items) is not list or len(items) > MAX_REFERENCES:
        return MALFORMED
    uses: dict[tuple[str, str], LearningUse] = {}
    for item in items:
        title = text = ""
        kind, learning_id = rule.reference_kind, item
        if type(item) is dict:
            kind = (rule.kind and rule.kind.get(item)) or kind
            learning_id = rule.learning_id and rule.learning_id.get(item)
            if len(item) > 1:
                title = _text(item.get("title"), _MAX_TITLE_LENGTH)
                text = _text(item.get("text") or item.get("content"), _MAX_TEXT_LENGTH)
        if type(learning_id) is int:
            learning_id = scalar_text(learning_id)
        if kind not in KINDS or type(learning_id) is not str or not 0 < len(learning_id) <= MAX_ID_LENGTH:
            return MALFORMED
        uses.setdefault((kind, learning_id), LearningUse(kind, learning_id, False, title, text))
    return ("valid" if uses else "empty"), tuple(uses.values())


def _text(value: Any, limit: int) -> str:
    return value[:limit] if type(value) is str else ""

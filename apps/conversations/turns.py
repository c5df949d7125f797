"""What every way in hands to `admission`. Plain values, so that the mapping engine can make them without Django."""

from typing import Any

from msgspec import Struct, field

USER = "User"
AGENT = "Agent"
AGENT_ROLES = frozenset({"agent", "assistant"})
"""In lower case. A published role is free text."""

MAX_ID_LENGTH = 1_000

SessionKey = tuple[str, str]
"""A user id and a session id."""


class LearningUse(Struct, frozen=True, gc=False):
    """A learning that was put in the prompt (retrieved), or that the agent says it used (cited)."""

    kind: str
    learning_id: str
    cited: bool = False
    title: str = ""
    text: str = ""


class NewMessage(Struct, kw_only=True):
    key: int
    """Identifies the message within its session: a `hash64`. A message that several turns contain is stored once,
    as the earliest of those turns has it."""

    role: str
    content: str
    created_at: float
    position: tuple[float, int, int]
    """Orders the session: a time, then a `hash64` of the record or branch, then the place within that."""

    shadow: str = ""
    learnings: tuple[LearningUse, ...] = ()
    tool_calls: tuple[dict[str, Any], ...] = ()
    """Each has `name`, `arguments`, `result` and `error`, all text."""


class NewTurn(Struct, kw_only=True):
    """The messages of one record or one publish request."""

    origin: str
    """Identifies the turn within the project: the record's id or the request's."""

    user_id: str
    session_id: str
    created_at: float
    messages: list[NewMessage]
    trace_id: str = ""
    agent_version: str = ""
    source: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    holdout: bool = False
    """Served without learnings, for comparison. One such turn makes its session a holdout."""

    finishes: bool = False
    """The session is over, so judging need not wait for it to go quiet."""

    evaluation_only: bool = False
    """One such turn puts its session under the sampling rate for evaluation-only traffic."""


class KnownMessage(Struct, frozen=True):
    """A stored message, for the layouts that check a history against what came before."""

    key: int
    role: str
    content: str
    position: tuple[float, int, int]
    origin: str

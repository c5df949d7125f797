"""What the words in a path suggest. They are hints: how the values behave has the last word."""

import re
from functools import lru_cache


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_ASKING = _set("input inputs prompt prompts request query question utterance")
_ANSWERING = _set("output outputs completion completions response result answer reply")
_QUESTION = _set("question query message msg utterance")
_ANSWER = _set("answer reply response")
_TEXT = _set("text content message msg body value str")
_NOT_SPEECH = _set(
    "id ids uuid name model type kind role status mime url uri path method system instruction instructions context "
    "template reason reasoning thinking thought error exception timestamp time date version format language locale "
    "key token tokens tier fingerprint provider object description history summary title shadow effort choice "
    "documents docs sources rationale expected"
)
_NEVER_SAID = _set("system error errors exception traceback stacktrace")
_PLUMBING = _set("tools schema usage headers header definitions functions serialized embedding embeddings")
_ID_WORDS = _set("id uuid guid key ref identifier hash uid no number")
_IDENTITIES = {
    "user": (
        _set("user userid enduser uid usuario benutzer nutzer utilisateur utente"),
        _set("customer visitor member account person contact client caller sender distinct actor subscriber username"),
    ),
    "session": (
        _set("session sessionid conversation conversationid thread threadid sesion sessao sessione sitzung"),
        _set("chat conv convo dialog dialogue group ticket room case sid"),
    ),
}
_NOT_IDENTITY = _set(
    "model provider version release env environment host server service sdk telemetry process project org "
    "organization workspace tenant region locale language lang country type kind name status time timestamp date "
    "created token tokens count index step url path route method port fingerprint system agent assistant prompt "
    "message msg request response run trace span parent tool call checkpoint experiment variant app api os "
    "ip addr address team company shop store site product sku order plan"
)
_SIDE_JOBS = ("guardrail", "moderation", "classif", "summar", "title")
_POSITIONS = _set("sequence seq index position ordinal")
_OWNERS = _set("agent app application prompt service bot assistant deployment workflow pipeline metadata build git")
_NOT_OURS = _set("sdk telemetry library lib runtime python node api schema model os lc ls protocol scope braintrust")


@lru_cache(maxsize=8192)
def words(key: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(key))


def is_plumbing(key: str) -> bool:
    return not _PLUMBING.isdisjoint(words(key[:200]))


@lru_cache(maxsize=8192)
def side(path: str) -> str:
    """`input`, `output`, or blank where the path does not say."""
    for word in words(path):
        if word in _ASKING or word in _ANSWERING:
            return "input" if word in _ASKING else "output"
    found = set(_name(path))
    if found & _TEXT and found & {"user", "human", "customer"}:
        return "input"
    return "output" if found & _TEXT and found & {"assistant", "bot", "agent"} else ""


@lru_cache(maxsize=8192)
def speech_hint(path: str, field: str) -> float | None:
    """How much the name of a plain text suggests the user's or the agent's words. None rules it out."""
    name = _name(path)
    if not name or side(path) not in (field, "") or name[-1] in _NOT_SPEECH or not _NEVER_SAID.isdisjoint(words(path)):
        return None
    if not side(path):
        return 0
    if not (_QUESTION if field == "input" else _ANSWER).isdisjoint(name[-2:]):
        return 4.5
    if name[-1] in _TEXT | (_ASKING | {"task"} if field == "input" else _ANSWERING):
        return 4
    return 1


@lru_cache(maxsize=8192)
def identity_hint(path: str, field: str) -> float:
    """Above 0 when the name says that this is a user's or a session's id."""
    name = _name(path)
    if len(name) == 1 and name[0] in _ID_WORDS - {"uid"}:
        name = words(path)[-2:]
    sure, likely = _IDENTITIES[field]
    endings = _ID_WORDS | ({"email", "name"} if field == "user" else set())
    suffixed = len(name) > 1 and name[-1] in endings
    noun = name[-2] if suffixed else name[-1] if name else ""
    if noun == "thread" and path.endswith(("/thread.id", "/thread/id")):  # OpenTelemetry's name for a CPU thread.
        return 0
    strength = 4 if noun in sure else 2 if noun in likely else 0
    return strength and strength + (0 if not suffixed else 1 if name[-1] in _ID_WORDS else -0.5)


def is_side_job(text: str) -> bool:
    """Whether a span's name, or the start of its system prompt, speaks of work that the user never sees."""
    return any(word.startswith(_SIDE_JOBS) for word in words(text[:300]))


def is_sequence(path: str) -> bool:
    return not _POSITIONS.isdisjoint(_name(path))


def may_be_identity(path: str) -> bool:
    return _NOT_IDENTITY.isdisjoint(_name(path)[-2:])


@lru_cache(maxsize=8192)
def label_hint(path: str, field: str) -> float:
    """Above 0 when the name says that this is the agent's version or the traffic's source."""
    name, all_words = _name(path), words(path)
    if not name or not path.startswith("/metadata/") or not _NOT_OURS.isdisjoint(all_words):
        return 0
    if field == "source":
        if name[-1] in ("environment", "env") or name[-2:] == ("environment", "name"):
            return 2
        return 1 if all_words[-2] in ("metadata", "properties") and name[-1] in ("source", "channel") else 0
    if name[-1] == "version":
        return 4 if name[-2:] == ("agent", "version") else 3 if all_words[-2] in _OWNERS | {"properties"} else 0
    return 1 if name[-1] in ("release", "commit", "sha") or name[-2:] == ("revision", "id") else 0


def _name(path: str) -> tuple[str, ...]:
    """The words of the last key that has any."""
    return next(filter(None, map(words, reversed(path.split("/")))), ())

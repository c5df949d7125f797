"""The five ways in which a record holds messages."""

from collections.abc import Callable
from typing import Any

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT, MAX_ID_LENGTH, USER, NewMessage
from apps.core.hashing import hash64

from .compile import Rule
from .dialects import INTERNAL_ROLES, Message, known_role, latest_first, message_of, read_message
from .pointers import Pointer, opened, scalar_text
from .reading import Reading
from .references import capture
from .spans import started
from .tools import described, paired
from .values import MAX_TEXT_LENGTH, Fault, is_error_text, moment

MAX_MESSAGES = 20_000
_MAX_SEQUENCE = 2**53
_HASH_BITS = 39
_MAX_LEAD = 2**23 - 1

Layout = Callable[[Reading, Rule, float], list[NewMessage]]
Said = list[tuple[Any, NewMessage]]
"""Messages that have no key or position yet, each with the item that it came from."""


def span(reading: Reading, rule: Rule, time: float) -> list[NewMessage]:
    question = reading.required(rule.fields["input"])
    answer = reading.required(rule.fields["output"], may_be_absent=rule.allow_user_only)
    if question is None:
        return []
    key, rank = _identity(reading.speaker, time)
    if reading.tree.may_have_a_double(reading.speaker):
        key = hash64(f"{reading.speaker['root_span_id']}:{question}")
    asked = NewMessage(key=key, role=USER, content=question, created_at=time, position=(time, rank, 0))
    if answer is None:
        return [asked]
    return [asked, NewMessage(key=key ^ 1, role=AGENT, content=answer, created_at=time, position=(time, rank, 1))]


def turn_array(reading: Reading, rule: Rule, time: float) -> list[NewMessage]:
    said = _conversation(reading, rule, time)
    key, rank = _identity(reading.speaker, time)
    for place, (item, message) in enumerate(said):
        message.key, message.position = key ^ place, (time, rank, place)
        if type(item) is dict and type(own_time := moment(item.get("created_at"))) is float:
            message.created_at = own_time
    return [message for _, message in said]


def history_append(reading: Reading, rule: Rule, time: float) -> list[NewMessage]:
    said = _conversation(reading, rule, time)
    branch = _branch(reading, rule)
    for place, (_, message) in enumerate(said):
        message.key, message.position = branch ^ place, (time, branch, place)
    return [message for _, message in said]


def history_ids(reading: Reading, rule: Rule, time: float) -> list[NewMessage]:
    said = _conversation(reading, rule, time)
    branch = _branch(reading, rule)
    messages: dict[int, NewMessage] = {}
    for place, (item, message) in enumerate(said):
        message_id = scalar_text(rule.message_id.get(item))
        if not message_id:
            reading.hold("missing_message_id")
            break
        message.key, message.position = branch ^ hash64(message_id), (time, branch, place)
        first = messages.setdefault(message.key, message)
        if (first.role, first.content) != (message.role, message.content):
            reading.hold("duplicate_message_id")
    return list(messages.values())


def message_event(reading: Reading, rule: Rule, time: float) -> list[NewMessage]:
    branch = _branch(reading, rule)
    sequence = rule.event_sequence.get(reading.speaker)
    digits = scalar_text(sequence) or ""
    if digits.isascii() and digits.isdigit() and len(digits) < 20 and int(digits) < _MAX_SEQUENCE:
        reading.sequence = int(digits)
    else:
        reading.hold("missing_sequence" if sequence is None else "invalid_sequence")
    item = rule.event_message.get(reading.speaker)
    if item is None:
        _lack_messages(reading, rule.event_message)
        return []
    errors = reading.errors
    said = _spoken([opened(item) if rule.version >= 3 else item], reading, rule, time)
    if not said and reading.errors == errors:
        reading.exclude("internal_message")
    for _, message in said:
        # The sequence stands in for the time, because the senders' clocks may disagree.
        message.key, message.position = branch ^ (reading.sequence or 0), (float(reading.sequence or 0), branch, 0)
    return [message for _, message in said]


LAYOUTS: dict[str, Layout] = {
    layout.__name__: layout for layout in (span, turn_array, history_ids, history_append, message_event)
}


def branch_hash(layout: str, branch: str) -> int:
    return hash64(f"{layout}:{branch}")


def _identity(span: Record, time: float) -> tuple[int, int]:
    """A hash of the record, and its rank among turns with the same time: by its exact start, then by that hash."""
    key = hash64(span["id"])
    lead = round((started(span) - time) * 1e6)
    return key, max(-_MAX_LEAD, min(lead, _MAX_LEAD)) << _HASH_BITS | key & (1 << _HASH_BITS) - 1


def _branch(reading: Reading, rule: Rule) -> int:
    if rule.branch:
        reading.branch = scalar_text(rule.branch.get(reading.speaker)) or ""
        if not 0 < len(reading.branch) <= MAX_ID_LENGTH:
            reading.hold("missing_branch")
    return branch_hash(rule.turn_layout, reading.branch)


def _conversation(reading: Reading, rule: Rule, time: float) -> Said:
    items = rule.messages and rule.messages.get(reading.speaker)
    if rule.version >= 3:
        items = opened(items)
        while type(items) is list and len(items) == 1 and type(items[0]) is list and not read_message(items[0]):
            items = items[0]
    if items is None or items == []:
        _lack_messages(reading, rule.messages)
        return []
    if type(items) is not list or len(items) > MAX_MESSAGES:
        reading.hold("too_many_messages" if type(items) is list else "invalid_messages")
        return []
    errors = reading.errors
    said = _spoken(items, reading, rule, time)
    if rule.version >= 3 and rule.turn_layout == "history_append" and said and said[-1][1].role == USER:
        _append_reply(said, reading, rule, time)
    if reading.errors == errors:
        roles = {message.role for _, message in said}
        if not roles:
            reading.hold("missing_messages")
        elif len(roles) == 1 and not rule.allow_user_only:
            reading.hold("missing_output" if USER in roles else "missing_input")
    return said


def _lack_messages(reading: Reading, pointer: Pointer | None) -> None:
    reading.hold("payload_withheld" if pointer and pointer.is_withheld(reading.speaker) else "missing_messages")


def _append_reply(said: Said, reading: Reading, rule: Rule, time: float) -> None:
    """A model call has the history in its input and the newest reply in its output."""
    field = rule.fields["output"]
    if field.scope == "current" and field.read(reading.speaker)[0] is Fault.INVALID:
        return
    if reply := reading.required(field, may_be_absent=True):
        said.append((None, NewMessage(key=0, role=AGENT, content=reply, created_at=time, position=(time, 0, 0))))


def _spoken(items: list[Any], reading: Reading, rule: Rule, time: float) -> Said:
    """What the user and the agent said. Tool calls go to the reply that follows them."""
    said: Said = []
    steps: list[Message] = []
    is_history = rule.turn_layout.startswith("history_")
    # A chat log's turn may end in a call, such as a hand-over, with no reply to keep it with.
    silent_reply = items[-1] if reading.record["native"].get("format") == "chat" else None
    for item in items:
        message = _message(item, rule)
        if message is None:
            reading.hold("unknown_role" if type(item) is dict else "invalid_messages")
            return []
        if message.calls or message.results:
            steps.append(message)
        is_empty = not message.text and not (message.calls and item is silent_reply)
        is_step = bool(message.calls) and message.asks_for_tool
        # Apps often drop tool steps from later histories, so what is said before a tool call has no place in one.
        if is_empty or message.role not in (USER, AGENT) or (is_history and is_step):
            continue
        if len(message.text) > MAX_TEXT_LENGTH:
            reading.hold("message_too_long")
        new = NewMessage(key=0, role=message.role, content=message.text, created_at=time, position=(time, 0, 0))
        said.append((item, new))
        if message.role == USER:
            steps.clear()
            continue
        if steps and not (is_step and item is not items[-1]):
            new.tool_calls = described(paired(steps))
            steps.clear()
        if rule.message_references and (listed := rule.message_references.get(item)) is not None:
            reading.captured = capture(opened(listed), rule)
            new.learnings = reading.captured[1]
    if said and said[-1][1].role == AGENT and is_error_text(said[-1][1].content, reading.speaker["error"]):
        said.pop()
    return said


def _message(item: Any, rule: Rule) -> Message | None:
    name = rule.message_role.get(item) if type(item) is dict else None
    role = rule.role_map.get(name) or INTERNAL_ROLES.get(name.lower()) if type(name) is str else None
    if role is None and rule.version >= 3:
        role = known_role(name)
    content = rule.message_content.get(item) if role else None
    if role and (content is not None or rule.version < 3):
        return message_of(role, item, scalar_text(content) if type(content) in (int, float) else content)
    message = read_message(item) if type(item) is not str else next(latest_first(item), None)
    if message is None:
        if role:
            return message_of(role, item, None)
        return Message("", "", [], []) if type(item) is dict and item.get("type") == "reasoning" else None
    if role:
        message.role = role
    return message if rule.version >= 3 or not message.text else None

"""A validated, fully expanded definition, made ready to run."""

from typing import Any

from msgspec import Struct

from apps.connections.providers.records import Record
from apps.conversations.turns import MAX_ID_LENGTH

from .pointers import Pointer, opened, scalar_text
from .values import MAX_TEXT_LENGTH, TEXT_TRANSFORMS, Convert, Fault, completion, is_error_text, moment

SPOKEN_FIELDS = ("input", "output", "shadow")
MESSAGE_TRANSFORMS = ("last_user_message", "last_agent_message")
RELATED_PREFIX = "related."


class Predicate(Struct, frozen=True):
    on_root: bool
    pointer: Pointer
    values: frozenset[str] | None
    """None asks only that a value exists."""

    def holds(self, span: Record) -> bool:
        value = self.pointer.get(span)
        if self.values is None:
            return value is not None
        if type(value) is list:
            return any(scalar_text(item) in self.values for item in value)
        return scalar_text(value) in self.values


class Related(Struct, eq=False):
    when: tuple[Predicate, ...]
    current_keys: tuple[Pointer, ...]
    related_keys: tuple[Pointer, ...]


class Field(Struct, eq=False):
    name: str
    scope: str
    pointers: tuple[Pointer, ...]
    """The path and then the fallback, without blanks."""

    convert: Convert
    max_length: int
    constant: str = ""
    related: Related | None = None
    reads_messages: bool = False
    is_reply: bool = False

    def read(self, span: Record) -> tuple[Any, Pointer | None]:
        """The field's value in one span, or a Fault, and the pointer that led to it."""
        failure: tuple[Fault, Pointer | None] = _NOTHING
        for pointer in self.pointers:
            value = pointer.get(span)
            if value is None:
                if pointer.is_withheld(span):
                    return Fault.WITHHELD, None
                continue
            value = self.convert(value)
            if type(value) is str:
                if self.is_reply and is_error_text(value, span["error"]):
                    return Fault.FAILED, pointer
                return (value if len(value) <= self.max_length else Fault.TOO_LONG), pointer
            if value is Fault.INVALID:
                failure = value, pointer
            elif value is not Fault.MISSING:
                return value, pointer
        return failure


_NOTHING = Fault.MISSING, None


class Rule(Struct, eq=False, kw_only=True):
    name: str
    version: int
    when: tuple[Predicate, ...]
    authority: str
    """Blank in the standard layout, where it has no effect."""

    fields: dict[str, Field]
    turn_layout: str
    allow_user_only: bool
    reference_kind: str
    kind: Pointer | None
    learning_id: Pointer | None
    response_id: Pointer | None
    messages: Pointer | None
    message_role: Pointer
    message_content: Pointer
    message_id: Pointer
    message_references: Pointer | None
    role_map: dict[str, str]
    branch: Pointer | None
    event_sequence: Pointer
    event_message: Pointer
    settle_seconds: int


class CompiledMapping(Struct):
    definition: dict[str, Any]
    rules: tuple[Rule, ...]
    excludes_unmatched: bool
    holds_lookalikes: bool


def compile_mapping(definition: dict[str, Any]) -> CompiledMapping:
    rules = tuple(_rule(rule, definition["version"]) for rule in definition["rules"])
    excludes = definition["unmatched"] == "excluded"
    return CompiledMapping(definition, rules, excludes, definition.get("hold_lookalikes", False))


def compile_predicate(predicate: dict[str, Any], *, opens_text: bool = True) -> Predicate:
    values = None if predicate["op"] == "exists" else frozenset(predicate["values"])
    return Predicate(predicate.get("scope") == "root", Pointer(predicate["path"], opens_text=opens_text), values)


def _rule(rule: dict[str, Any], version: int) -> Rule:
    opens_text = version >= 3

    def pointer(path: str) -> Pointer:
        return Pointer(path, opens_text=opens_text)

    def optional(key: str) -> Pointer | None:
        return pointer(rule[key]) if rule[key] else None

    def predicates(listed: list[dict[str, Any]]) -> tuple[Predicate, ...]:
        return tuple(compile_predicate(predicate, opens_text=opens_text) for predicate in listed)

    related = {
        RELATED_PREFIX + name: Related(
            predicates(source["when"]),
            tuple(pointer(pair["current_path"]) for pair in source["correlations"]),
            tuple(pointer(pair["related_path"]) for pair in source["correlations"]),
        )
        for name, source in rule["related_sources"].items()
    }
    fields = {
        name: Field(
            name,
            field["scope"],
            tuple(pointer(path) for path in (field["path"], field["fallback"]) if path and field["path"]),
            _converter(name, field["transform"]),
            MAX_TEXT_LENGTH if name in SPOKEN_FIELDS else MAX_ID_LENGTH,
            field["constant"],
            related.get(field["scope"]),
            reads_messages=field["transform"] in MESSAGE_TRANSFORMS,
            is_reply=name == "output",
        )
        for name, field in rule["fields"].items()
    }
    return Rule(
        name=rule["name"],
        version=version,
        when=predicates(rule["when"]),
        authority=rule["authority"] if rule["layout"] == "nested" else "",
        fields=fields,
        turn_layout=rule["turn_layout"],
        allow_user_only=rule["allow_user_only"],
        reference_kind=rule["reference_kind"],
        kind=optional("kindField"),
        learning_id=optional("idField"),
        response_id=optional("reference_response_id_path"),
        messages=optional("messages_path"),
        message_role=pointer(rule["message_role_path"]),
        message_content=pointer(rule["message_content_path"]),
        message_id=pointer(rule["message_id_path"]),
        message_references=optional("message_references_path"),
        role_map=rule["role_map"],
        branch=optional("history_branch_path"),
        event_sequence=pointer(rule["event_sequence_path"]),
        event_message=pointer(rule["event_message_path"]),
        settle_seconds=rule["event_settle_seconds"],
    )


def _converter(name: str, transform: str) -> Convert:
    if name == "references":
        return (lambda value: _listed(opened(value))) if transform == "json" else _listed
    return {"timestamp": moment, "completion": completion}.get(name) or TEXT_TRANSFORMS[transform]


def _listed(value: Any) -> list[Any] | Fault:
    return value if type(value) is list else Fault.INVALID

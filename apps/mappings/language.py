"""The mapping language. Its limits and defaults are written here and nowhere else; the engine compiles the result."""

import re
from collections.abc import Iterator
from typing import Any

from rest_framework.serializers import ValidationError

from apps.conversations.turns import AGENT, USER
from apps.core.serializers import (
    StrictBooleanField,
    StrictCharField,
    StrictChoiceField,
    StrictDictField,
    StrictIntegerField,
    StrictListField,
    StrictRegexField,
    StrictSerializer,
    validated,
)
from apps.mappings.engine.compile import MESSAGE_TRANSFORMS, RELATED_PREFIX, SPOKEN_FIELDS
from apps.mappings.engine.dialects import INTERNAL_ROLES
from apps.mappings.engine.history import CHECKED_LAYOUTS
from apps.mappings.engine.layouts import LAYOUTS
from apps.mappings.engine.references import KINDS
from apps.mappings.engine.values import TEXT_TRANSFORMS

VERSIONS = (1, 2, 3)
DEFAULT_POINTERS = {
    "user": "/metadata/user_id",
    "session": "/metadata/session_id",
    "input": "/input",
    "output": "/output",
    "version": "/metadata/agent_version",
    "references": "/metadata/reflexio/retrieved_learnings",
    "source": "/metadata/environment",
    "timestamp": "/created",
    "completion": "/metrics/end",
}

_SOURCE_NAME = "[a-z][a-z0-9_]{0,39}"

Problems = Iterator[tuple[tuple[str, ...], str]]
"""Messages, each with the keys that lead from a rule to the value that it is about."""


def _pointer(**options: Any) -> StrictRegexField:
    return StrictRegexField(r"^/.*$", max_length=512, **options)


def _pointer_or_blank(default: str = "") -> StrictRegexField:
    return StrictRegexField(r"^(|/.*)$", max_length=512, default=default)


class Predicate(StrictSerializer):
    scope = StrictChoiceField(("current", "root"), default="current")
    path = _pointer()
    op = StrictChoiceField(("eq", "in", "exists"), default="eq")
    values = StrictListField(child=StrictCharField(max_length=512), max_length=20, default=list)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        count = len(attrs["values"])
        fits, needs = {
            "eq": (count == 1, "exactly one value"),
            "in": (count > 0, "at least one value"),
            "exists": (count == 0, "no values"),
        }[attrs["op"]]
        if not fits:
            raise ValidationError({"values": f"“{attrs['op']}” takes {needs}."})
        return attrs


class Correlation(StrictSerializer):
    current_path = _pointer()
    related_path = _pointer()


class RelatedSource(StrictSerializer):
    when = StrictListField(child=Predicate(), min_length=1, max_length=10)
    correlations = StrictListField(child=Correlation(), max_length=10, default=list)

    def validate_when(self, predicates: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if any(predicate["scope"] != "current" for predicate in predicates):
            raise ValidationError("These conditions look at the related span itself, so their scope is “current”.")
        return predicates


class FieldRule(StrictSerializer):
    scope = StrictRegexField(rf"^(current|root|trace|related\.{_SOURCE_NAME})$", default="current")
    path = _pointer_or_blank()
    fallback = _pointer_or_blank()
    transform = StrictChoiceField(tuple(TEXT_TRANSFORMS), default="none")
    constant = StrictCharField(max_length=1000, default="")


class FieldRules(StrictSerializer):
    def get_fields(self) -> dict[str, Any]:
        return {**{name: FieldRule() for name in DEFAULT_POINTERS}, "shadow": FieldRule(required=False)}


class MappingRule(StrictSerializer):
    name = StrictCharField(min_length=1, max_length=100, default="Response")
    when = StrictListField(child=Predicate(), max_length=10, default=list)
    related_sources = StrictDictField(child=RelatedSource(), max_keys=5, default=dict)
    layout = StrictChoiceField(("standard", "nested"), default="standard")
    authority = StrictChoiceField(("unresolved", "current", "root"), default="unresolved")
    fields = FieldRules(default={name: {"path": path} for name, path in DEFAULT_POINTERS.items()})  # type: ignore[assignment]
    kindField = _pointer_or_blank("/kind")
    idField = _pointer_or_blank("/learning_id")
    reference_response_id_path = _pointer_or_blank()
    reference_kind = StrictChoiceField(("", *KINDS), default="")
    turn_layout = StrictChoiceField(tuple(LAYOUTS), default="span")
    messages_path = _pointer_or_blank()
    message_content_path = _pointer(default="/content")
    message_role_path = _pointer(default="/role")
    message_references_path = _pointer_or_blank("/retrieved_learnings")
    role_map = StrictDictField(
        child=StrictChoiceField((USER, AGENT)),
        max_keys=20,
        default={"user": USER, "User": USER, "assistant": AGENT, "Agent": AGENT},
    )
    allow_user_only = StrictBooleanField(default=False)
    message_id_path = _pointer(default="/id")
    history_branch_path = _pointer_or_blank()
    history_unbranched = StrictBooleanField(default=False)
    event_sequence_path = _pointer(default="/metadata/message_sequence")
    event_message_path = _pointer(default="/metadata/message")
    event_settle_seconds = StrictIntegerField(min_value=0, max_value=300, default=15)

    def validate_related_sources(self, sources: dict[str, Any]) -> dict[str, Any]:
        for name in sources:
            if not re.fullmatch(_SOURCE_NAME, name):
                raise ValidationError("A name is up to 40 of a-z, 0-9 and _, and starts with a letter.")
        return sources


class MappingDefinition(StrictSerializer):
    version = StrictChoiceField(VERSIONS, default=1)
    rules = StrictListField(child=MappingRule(), min_length=1, max_length=10, default=[{}])
    unmatched = StrictChoiceField(("held", "excluded"), default="held")
    hold_lookalikes = StrictBooleanField(required=False)
    evaluation_only = StrictBooleanField(default=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        errors: dict[Any, Any] = {}
        for index, rule in enumerate(attrs["rules"]):
            for keys, message in (*_layout_problems(rule, attrs["version"]), *_field_problems(rule, attrs["version"])):
                place = errors.setdefault("rules", {}).setdefault(index, {})
                for key in keys[:-1]:
                    place = place.setdefault(key, {})
                place.setdefault(keys[-1], []).append(message)
        if errors:
            raise ValidationError(errors)
        if attrs.get("hold_lookalikes") is False:
            del attrs["hold_lookalikes"]
        return attrs


def expand_definition(data: Any) -> dict[str, Any]:
    """Validate a definition and fill in every default. Raises DRF's ValidationError."""
    return validated(MappingDefinition, data)


def _layout_problems(rule: dict[str, Any], version: int) -> Problems:
    layout = rule["turn_layout"]
    if rule["related_sources"] and version < 2:
        yield ("related_sources",), "Related sources need mapping version 2 or later."
    if rule["related_sources"] and layout != "span":
        yield ("related_sources",), "Related sources need the span layout."
    if layout not in ("span", "message_event") and not rule["messages_path"]:
        yield ("messages_path",), f"The {layout} layout needs the path of the list of messages."
    if layout in CHECKED_LAYOUTS:
        if not (rule["history_branch_path"] or rule["history_unbranched"]):
            yield ("history_branch_path",), "Give the path of the branch id, or set history_unbranched."
        if internal := [role for role in rule["role_map"] if role.lower() in INTERNAL_ROLES]:
            yield ("role_map",), f"“{internal[0]}” messages are not part of a conversation in the {layout} layout."


def _field_problems(rule: dict[str, Any], version: int) -> Problems:
    for name, field in rule["fields"].items():
        scope, transform = field["scope"], field["transform"]
        if field["constant"] and name not in ("source", "version"):
            yield ("fields", name, "constant"), "Only source and version can be constants."
        if scope.startswith(RELATED_PREFIX) and scope.removeprefix(RELATED_PREFIX) not in rule["related_sources"]:
            yield ("fields", name, "scope"), "The rule has no related source of this name."
        if scope == "trace" and version < 3:
            yield ("fields", name, "scope"), "The trace scope needs mapping version 3."
        if transform in ("none", "string") or (transform, name) == ("json", "references"):
            continue
        if name not in SPOKEN_FIELDS:
            yield ("fields", name, "transform"), f"“{transform}” does not apply to {name}."
        elif transform in ("json", *MESSAGE_TRANSFORMS) and version < 3:
            yield ("fields", name, "transform"), f"“{transform}” on {name} needs mapping version 3."

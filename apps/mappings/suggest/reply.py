"""The model answers in a small part of the language, which even a small model can be held to."""

from typing import Any

from rest_framework import serializers

from apps.core.serializers import StrictCharField, StrictListField, StrictSerializer, validated
from apps.mappings.engine.values import TEXT_TRANSFORMS, shortened
from apps.mappings.language import DEFAULT_POINTERS

_IN_EVERY_RECORD = ("timestamp", "completion")
_MAX_REASON_LENGTH = 300
_TEXT = {"type": "string"}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _array(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _one_of(*values: str) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


SCHEMA = _object(
    rules=_array(
        _object(
            name=_TEXT,
            reason=_TEXT,
            when=_array(_object(path=_TEXT, op=_one_of("eq", "in", "exists"), values=_array(_TEXT))),
            fields=_array(
                _object(
                    field=_one_of(*DEFAULT_POINTERS),
                    reason=_TEXT,
                    scope=_one_of("current", "root", "trace"),
                    path=_TEXT,
                    transform=_one_of(*TEXT_TRANSFORMS),
                )
            ),
        )
    )
)


# These check the shape alone. What the values may be is for the language to say.
class _Field(StrictSerializer):
    field = StrictCharField()
    reason = StrictCharField(default="")
    scope = StrictCharField(default="current")
    path = StrictCharField()
    transform = StrictCharField(default="none")


class _Rule(StrictSerializer):
    name = StrictCharField()
    reason = StrictCharField(default="")
    when = StrictListField(child=serializers.DictField(), default=list)
    fields = StrictListField(child=_Field())  # type: ignore[assignment]


class _Reply(StrictSerializer):
    rules = StrictListField(child=_Rule())


def checked(reply: dict[str, Any]) -> dict[str, Any]:
    return validated(_Reply, reply)


def rules_of(reply: dict[str, Any]) -> list[dict[str, Any]]:
    unnamed = {name: {"path": path if name in _IN_EVERY_RECORD else ""} for name, path in DEFAULT_POINTERS.items()}
    return [
        {
            "name": rule["name"],
            "when": rule["when"],
            "fields": unnamed
            | {field["field"]: {key: field[key] for key in ("scope", "path", "transform")} for field in rule["fields"]},
        }
        for rule in reply["rules"]
    ]


def reasons_of(reply: dict[str, Any]) -> dict[str, str]:
    """Keyed like the evidence of a proposal."""
    reasons = {}
    for rule in reply["rules"]:
        reasons[rule["name"]] = rule["reason"]
        reasons |= {f"{rule['name']}.{field['field']}": field["reason"] for field in rule["fields"]}
    return {key: f"The model says: {shortened(why, _MAX_REASON_LENGTH)}" for key, why in reasons.items() if why}

"""Serializers that take JSON at its word: no unknown keys, no coercion, no trimming, and defaults expanded."""

import math
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from django.core.validators import RegexValidator
from drf_spectacular.extensions import OpenApiSerializerExtension
from rest_framework import serializers
from rest_framework.fields import empty


class StrictSerializer(serializers.Serializer):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping):
            if unknown := data.keys() - self.fields.keys():
                raise serializers.ValidationError({key: ["Unknown field."] for key in sorted(unknown)[:20]})
            # Defaults go through validation like any value, which fills in the defaults nested inside them.
            data = {
                **{name: field.get_default() for name, field in self.fields.items() if field.default is not empty},
                **data,
            }
        return super().to_internal_value(data)


class StrictSerializerSchema(OpenApiSerializerExtension):
    target_class = StrictSerializer
    match_subclasses = True

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        return {**schema, "additionalProperties": False}


class StrictCharField(serializers.CharField):
    """Empty text is valid unless `min_length` is given."""

    def __init__(self, **options: Any) -> None:
        options.setdefault("allow_blank", not options.get("min_length"))
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return data


class StrictRegexField(StrictCharField):
    """Empty text is valid if the pattern matches it."""

    def __init__(self, regex: str, **options: Any) -> None:
        super().__init__(allow_blank=False, **options)
        self.regex = re.compile(regex)
        self.validators.append(RegexValidator(regex, message=f"Must match {regex}"))

    def run_validation(self, data: Any = empty) -> Any:
        return serializers.Field.run_validation(self, data)

    def to_internal_value(self, data: Any) -> str:
        # Python's `$` also matches before a final newline; the patterns mean the very end.
        if isinstance(data, str) and not self.regex.fullmatch(data):
            raise serializers.ValidationError(f"Must match {self.regex.pattern}", "invalid")
        return super().to_internal_value(data)


class StrictIntegerField(serializers.IntegerField):
    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int and not (type(data) is float and data.is_integer()):
            self.fail("invalid")
        return int(data)


class StrictFloatField(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if type(data) not in (int, float) or not math.isfinite(value := super().to_internal_value(data)):
            self.fail("invalid")
        return value


class StrictBooleanField(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            self.fail("invalid", input=data)
        return data


class StrictChoiceField(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        for choice in self.choices:
            if data == choice and not isinstance(data, bool):
                return choice
        raise serializers.ValidationError(f"Must be one of: {', '.join(map(repr, self.choices))}.", "invalid_choice")


class StrictListField(serializers.ListField):
    def to_internal_value(self, data: Any) -> list[Any]:
        # Checked before the items, so that an overlong list is refused without the work of reading it.
        if isinstance(data, list) and self.max_length is not None and len(data) > self.max_length:
            self.fail("max_length", max_length=self.max_length)
        return super().to_internal_value(data)


class StrictDictField(serializers.DictField):
    def __init__(self, *, max_keys: int, **options: Any) -> None:
        super().__init__(**options)
        self.max_keys = max_keys

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, dict) and len(data) > self.max_keys:
            raise serializers.ValidationError(f"Ensure this field has no more than {self.max_keys} keys.")
        return super().to_internal_value(data)


class StrictDateTimeField(serializers.DateTimeField):
    """ISO 8601 text; a time without a zone is UTC."""

    def __init__(self, **options: Any) -> None:
        super().__init__(default_timezone=UTC, **options)

    def to_internal_value(self, value: Any) -> datetime:
        if not isinstance(value, str):
            self.fail("invalid", format="ISO 8601 text")
        return super().to_internal_value(value)


def validated(serializer_class: type[serializers.Serializer], data: Any) -> dict[str, Any]:
    """Raises DRF's ValidationError."""
    return serializer_class().run_validation(data)


def flatten_errors(detail: Any, path: str = "") -> dict[str, list[str]]:
    """DRF's nested error detail, as messages by dotted field path. The body as a whole has the path `body`."""
    if isinstance(detail, list) and all(isinstance(item, str) for item in detail):
        return {path or "body": [str(item) for item in detail]} if detail else {}
    errors: dict[str, list[str]] = {}
    for key, child in detail.items() if isinstance(detail, dict) else enumerate(detail):
        inner = path if key == "non_field_errors" else f"{path}.{key}".lstrip(".")
        errors |= flatten_errors([child] if isinstance(child, str) else child, inner)
    return errors

"""Fields that say whether a person changed them, so that what a text box cannot show exactly is not rewritten."""

from typing import Any

from django import forms

from apps.evaluation.api.config import MAX_PROMPT_LENGTH, MAX_TOOLS
from apps.evaluation.api.requests import MAX_SOURCES


class Prose(forms.CharField):
    def __init__(self, *, rows: int = 3, required: bool = False, placeholder: str = "", **options: Any) -> None:
        widget = forms.Textarea({"rows": rows, "placeholder": placeholder})
        super().__init__(widget=widget, required=required, **{"max_length": MAX_PROMPT_LENGTH, **options})

    def to_python(self, value: Any) -> str:
        return "\n".join((value or "").strip().replace("\r\n", "\n").split("\r"))

    def has_changed(self, initial: Any, data: Any) -> bool:
        return self.to_python(self.prepare_value(initial)) != self.to_python(data)


class Lines(Prose):
    """A list, an item a line."""

    limit = MAX_SOURCES

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=None, **options)

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(self.write, value)) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[Any]:
        lines = dict.fromkeys(filter(None, map(str.strip, super().clean(value).split("\n"))))
        if len(lines) > self.limit:
            raise forms.ValidationError(f"Give at most {self.limit:,} lines.")
        return [self.read(line) for line in lines]

    def write(self, item: Any) -> str:
        return item

    def read(self, line: str) -> Any:
        if len(line) > 1_000:
            raise forms.ValidationError("A source has at most 1,000 characters.")
        return line


class Tools(Lines):
    limit = MAX_TOOLS

    def write(self, item: dict[str, str]) -> str:
        return " ".join(f"{item['tool_name']}: {item['tool_description']}".split())

    def read(self, line: str) -> dict[str, str]:
        name, _, description = map(str.strip, line.partition(": " if ": " in line else ":"))
        if not (name and description):
            raise forms.ValidationError(f"Write “{line[:40]}” as the tool's name, a colon, and what it does.")
        if len(name) > 1_000 or len(description) > 10_000:
            raise forms.ValidationError(f"The line that begins “{line[:40]}” is too long.")
        return {"tool_name": name, "tool_description": description}


class Percentage(forms.FloatField):
    """Shown from 0 to 100, and cleaned to a share from 0 to 1."""

    def __init__(self, **options: Any) -> None:
        super().__init__(min_value=0, max_value=100, **options)

    def prepare_value(self, value: Any) -> Any:
        return f"{value * 100:g}" if isinstance(value, int | float) else value

    def has_changed(self, initial: Any, data: Any) -> bool:
        return super().has_changed(self.to_python(self.prepare_value(initial)), data)

    def clean(self, value: Any) -> float | None:
        percent = super().clean(value)
        return None if percent is None else percent / 100

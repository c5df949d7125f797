from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time
from typing import Any

from django import forms
from rest_framework.exceptions import ValidationError

from apps.core.errors import TurnlightError
from apps.core.serializers import flatten_errors
from apps.core.times import DAY


class ServiceForm(forms.Form):
    """Turns what a browser posts into the values of an API body. The API's serializers and services judge them."""

    use_required_attribute = False
    refusal: TurnlightError | None = None

    @property
    def status(self) -> int:
        # A 5xx would be taken for Turnlight's own failure, and the page would not show the provider's.
        if self.refusal and self.refusal.status < 500:
            return self.refusal.status
        return 422 if self.errors else 200

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """A refusal ends the block, and becomes an error of the field that can put it right."""
        try:
            yield
        except ValidationError as error:
            for path, messages in flatten_errors(error.detail).items():
                self.report_invalid(path, messages[0])
        except TurnlightError as error:
            self.refusal = error
            self.add_error(self.field_for(error), self.explain(error))

    def report_invalid(self, path: str, message: str) -> None:
        self.add_error(path if path in self.fields else None, message)

    def field_for(self, error: TurnlightError) -> str | None:
        return None

    def explain(self, error: TurnlightError) -> str:
        return error.message

    def add_error(self, field: str | None, error: Any) -> None:
        # A hidden field has no place for an error, and nothing to correct.
        if field and self.fields[field].widget.is_hidden:
            self.cleaned_data.pop(field, None)
            field, error = None, "This page is out of date. Reload it and try again."
            if error in self.non_field_errors():
                return
        super().add_error(field, error)


def hidden_number() -> forms.IntegerField:
    return forms.IntegerField(widget=forms.HiddenInput)


def date_field(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


def start_of(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def end_of(day: date) -> float:
    return start_of(day) + DAY

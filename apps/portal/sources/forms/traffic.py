from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django import forms

from apps.connections.providers.base import Discovery
from apps.connections.providers.records import TrafficFilter
from apps.core.errors import TurnlightError
from apps.portal.sources.forms.base import ServiceForm, hidden_number
from apps.streams.serializers import StreamInput

_MOST_FILTERS: int = StreamInput().fields["filters"].max_length  # type: ignore[attr-defined]
_PARTS = ("path", "op", "values")


@dataclass
class FilterRow:
    path: forms.BoundField
    op: forms.BoundField
    values: forms.BoundField

    def __iter__(self) -> Iterator[forms.BoundField]:
        return iter((self.path, self.op, self.values))

    @property
    def is_used(self) -> bool:
        return bool(self.path.value() or self.values.value())


class FiltersForm(ServiceForm):
    """A row for each filter that a source may have. Blank rows are left out."""

    revision = hidden_number()

    def __init__(self, data: Any, *, filters: Sequence[TrafficFilter], **initial: Any) -> None:
        super().__init__(data, initial=initial)
        self._saved = dict(enumerate(filters))
        self.rows = [self._add_row(number) for number in range(_MOST_FILTERS)]

    def _add_row(self, number: int) -> FilterRow:
        path = forms.TextInput({"list": "filter-paths", "autocomplete": "off", "class": "mono"})
        operators = [("in", "is one of"), ("exists", "is present")]
        fields = (
            forms.CharField(label="Field", required=False, widget=path),
            forms.ChoiceField(label="Test", required=False, choices=operators, initial="in"),
            forms.CharField(label="Values, one a line", required=False, widget=forms.Textarea({"rows": 1})),
        )
        names = [f"{part}_{number}" for part in _PARTS]
        self.fields.update(zip(names, fields, strict=True))
        if saved := self._saved.get(number):
            shown = saved["path"], "exists" if saved["op"] == "exists" else "in", "\n".join(saved["values"])
            self.initial.update(zip(names, shown, strict=True))
        return FilterRow(*(self[name] for name in names))

    @property
    def has_filters(self) -> bool:
        return any(row.is_used for row in self.rows)

    def filters(self) -> list[TrafficFilter]:
        return [self._filter(number) for number in self._used()]

    def _used(self) -> list[int]:
        return [number for number, row in enumerate(self.rows) if row.is_used]

    def _filter(self, number: int) -> TrafficFilter:
        typed = [str(field.data or "").replace("\r\n", "\n") for field in self.rows[number]]
        # The API allows values that a line of text cannot spell, so an untouched filter is passed on as it is.
        if typed == [field.initial for field in self.rows[number]]:
            return self._saved[number]
        path, op, text = typed
        values = [] if op == "exists" else [line.strip() for line in text.split("\n") if line.strip()]
        return {"path": path.strip(), "op": "eq" if len(values) == 1 else op or "in", "values": values}

    def report_invalid(self, path: str, message: str) -> None:
        if not path.startswith("filters."):
            return super().report_invalid(path, message)
        place, part = path.split(".")[1:3]
        number = self._used()[int(place)]
        if part == "path" and message.startswith("Must match"):
            message = "Write metadata.KEY, span_attributes.name or tags."
        elif part == "values" and not self._filter(number)["values"]:
            message = "Give at least one value, or clear the row."
        return self.add_error(f"{part}_{number}", message)


class RunningFiltersForm(FiltersForm):
    stream_revision = hidden_number()


class TrafficForm(FiltersForm):
    external_project_id = forms.CharField(label="Project", error_messages={"required": "Choose a project."})

    def offer(self, discovery: Discovery) -> None:
        projects = sorted(discovery.projects, key=lambda project: project.name.casefold())
        choices = [(project.id, project.name) for project in projects]
        field = self.fields["external_project_id"]
        if discovery.truncated:
            field.label, field.widget = "Project ID", forms.TextInput({"list": "projects", "autocomplete": "off"})
            field.help_text = f"The key sees more than {len(choices):,} projects. Pick one of them, or paste any ID."
        else:
            field.widget = forms.Select(choices=choices if len(choices) == 1 else [("", "Choose a project"), *choices])

    def field_for(self, error: TurnlightError) -> str | None:
        return "external_project_id" if error.code == "provider_project_not_found" else None

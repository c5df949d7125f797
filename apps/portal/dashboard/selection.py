"""What a page of figures shows, read from its URL."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from django import forms
from django.http import QueryDict
from django.utils import timezone

from apps.core.times import DAY, LATEST_TIME, to_datetime
from apps.evaluation.figures.overview import MAX_GAPS, Overview
from apps.evaluation.figures.periods import Step
from apps.evaluation.figures.scope import Scope
from apps.evaluation.sessions.filters import from_label, midnight, to_label
from apps.portal.dashboard.metrics import METRICS, Metric
from apps.portal.formats import days
from apps.portal.links import sessions_url
from apps.projects.models import Project

RANGES = {"7d": 7, "30d": 30, "90d": 90, "12m": 365, "all": None}
DEFAULT_RANGE = "30d"
STALE_AFTER = timedelta(days=7)
DAILY_BY_DEFAULT = 92
MOST_DAILY = 366
MOST_DAYS = (MAX_GAPS - 1) * 7
MOST_SOURCES = 100
EPOCH = date(1970, 1, 1)
LAST_DAY = to_datetime(LATEST_TIME).date() - timedelta(days=1)


def label_of(start: float, end: float) -> str:
    return days(to_datetime(start).date(), to_datetime(end - 1).date())


class DayField(forms.DateField):
    def clean(self, value: Any) -> date | None:
        day = super().clean(value)
        if day and not EPOCH <= day <= LAST_DAY:
            raise forms.ValidationError("Enter a date from 1970 on.")
        return day


class LabelsField(forms.MultipleChoiceField):
    def valid_value(self, value: str) -> bool:
        return "\0" not in value

    def clean(self, value: Any) -> list[str]:
        return sorted(set(super().clean(value)) - {""})[:MOST_SOURCES]


def _choice(names: Any) -> forms.ChoiceField:
    return forms.ChoiceField(choices=[(name, name) for name in names], required=False)


class SelectionForm(forms.Form):
    range = _choice(RANGES)
    bucket = _choice(["day", "week"])
    source = forms.CharField(required=False, strip=False)
    version = forms.CharField(required=False, strip=False)
    metric = _choice(METRICS)
    a = LabelsField(required=False)
    b = LabelsField(required=False)

    def __init__(self, parameters: QueryDict) -> None:
        super().__init__(parameters)
        self.fields = {
            name: DayField(required=False, input_formats=["%Y-%m-%d"]) for name in ("from", "to")
        } | self.fields


@dataclass(frozen=True)
class Selection:
    project: Project
    first: date
    last: date
    range: str
    """The name of the preset, if the dates are those of one."""

    query: QueryDict
    """The parameters that were understood."""

    ignored: list[str]
    moved_back: bool = False
    """The default range had no recent sessions, so it ends with the newest ones."""

    @classmethod
    def read(cls, project: Project, parameters: QueryDict) -> Selection:
        form, query = SelectionForm(parameters), QueryDict(mutable=True)
        ignored = list(form.errors)
        given = {name: value for name, value in form.cleaned_data.items() if value}
        for name, value in given.items():
            query.setlist(name, value if isinstance(value, list) else [str(value)])
        today, name, moved_back = timezone.now().date(), given.get("range", DEFAULT_RANGE), False
        length = timedelta(days=(RANGES[name] or 1) - 1)
        first, last = today - length, today
        if "from" in given or "to" in given:
            last = given.get("to") or max(today, given["from"])
            name, (first, last) = "", sorted([given.get("from", last - length), last])
        elif name == "all":
            first, last = _session_day(project, "dated_at") or today, _session_day(project, "-dated_at") or today
        elif "range" not in given:
            newest = _session_day(project, "-dated_at", until=today) or _session_day(project, "-dated_at")
            if newest and not today - STALE_AFTER < newest <= today:
                name, first, last, moved_back = "", newest - length, newest, True
        first = max(first, EPOCH, last - timedelta(days=MOST_DAYS - 1))
        return cls(project, first, last, name, query, ignored, moved_back)

    @property
    def label(self) -> str:
        return days(self.first, self.last)

    @property
    def length(self) -> int:
        return (self.last - self.first).days + 1

    @property
    def may_be_daily(self) -> bool:
        return self.length <= MOST_DAILY

    @property
    def bucket(self) -> Step:
        wanted = self.query.get("bucket") or ("day" if self.length <= DAILY_BY_DEFAULT else "week")
        return "day" if wanted == "day" and self.may_be_daily else "week"

    @property
    def metric(self) -> Metric:
        return METRICS[self.query.get("metric") or "success"]

    @cached_property
    def scope(self) -> Scope:
        source, version = self.query.get("source"), self.query.get("version")
        return Scope(
            self.project,
            midnight(self.first),
            midnight(self.last) + DAY,
            sources=[from_label(source)] if source else None,
            version=from_label(version) if version else None,
        )

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.scope, bucket=self.bucket)

    @cached_property
    def sessions(self) -> str:
        """The address of the list of these sessions; filters are appended with `&`."""
        return sessions_url(self.scope)

    def sessions_of(self, **narrower: Any) -> str:
        """The same, with other fields of the `Scope`."""
        return sessions_url(replace(self.scope, **narrower))

    @cached_property
    def shared(self) -> str:
        """The query string that carries the dates and filters to another page of figures."""
        return self._encode(metric=None, a=None, b=None)

    def url(self, **changes: Any) -> str:
        """This page with some parameters changed, or removed by None."""
        return f"?{self._encode(**changes)}"

    @property
    def presets(self) -> list[tuple[str, str]]:
        return [(name, self.url(**{"range": name, "from": None, "to": None, "bucket": None})) for name in RANGES]

    @property
    def source_choices(self) -> list[str]:
        return sorted({*map(to_label, self.overview.sources), *self.query.getlist("source")})

    @property
    def version_choices(self) -> list[str]:
        return sorted({*map(to_label, self.overview.versions), *self.query.getlist("version")})

    def _encode(self, **changes: Any) -> str:
        query = self.query.copy()
        for name, value in changes.items():
            query.setlist(name, [] if value is None else [value])
        return query.urlencode()


def _session_day(project: Project, order: str, *, until: date = LAST_DAY) -> date | None:
    sessions = project.sessions.filter(dated_at__gte=0, dated_at__lt=midnight(until) + DAY).order_by(order)
    found = sessions.values_list("dated_at", flat=True).first()
    return None if found is None else to_datetime(found).date()

import time
from dataclasses import dataclass
from datetime import date
from itertools import groupby

from apps.core.times import DAY, day_of, to_datetime
from apps.llm.models import Usage
from apps.projects.models import Project


@dataclass(frozen=True)
class UsageDay:
    date: date
    purposes: list[Usage]
    calls: int
    tokens: int
    estimated_tokens: int
    unpriced_tokens: int
    cost: float | None
    """Dollars for the tokens that had a price; None if none had."""


def recent_usage(project: Project, days: int = 30) -> list[UsageDay]:
    """The UTC days on which a model was used, newest first."""
    rows = Usage.objects.filter(project=project, day__gt=day_of(time.time()) - days).order_by("-day", "purpose")
    return [_total(day, list(group)) for day, group in groupby(rows, lambda row: row.day)]


def _total(day: int, rows: list[Usage]) -> UsageDay:
    tokens = sum(row.input_tokens + row.output_tokens for row in rows)
    unpriced = sum(row.unpriced_tokens for row in rows)
    return UsageDay(
        date=to_datetime(day * DAY).date(),
        purposes=rows,
        calls=sum(row.calls for row in rows),
        tokens=tokens,
        estimated_tokens=sum(row.estimated_tokens for row in rows),
        unpriced_tokens=unpriced,
        cost=sum(row.cost for row in rows) if unpriced < tokens else None,
    )

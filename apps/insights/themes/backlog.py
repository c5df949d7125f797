"""The failures that are still to be grouped, and how their themes are stored."""

import time
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from django.db.models import Count, QuerySet

from apps.core.times import DAY, LATEST_TIME, day_of
from apps.evaluation.figures.scope import Scope
from apps.evaluation.models import Verdict
from apps.insights.models import Grouper, Grouping, Theme
from apps.insights.rows import rows_of
from apps.insights.themes.question import Named, key_of

DAYS_GROUPED = 60
MOST_PER_DAY = 500
ENOUGH_FOR_A_RUN = 1_000


class Failure(NamedTuple):
    verdict: int
    day: int
    reason: str
    judged_at: float = 0


def counted(project_id: int) -> QuerySet[Grouping]:
    """The groupings whose verdict still counts."""
    return Grouping.objects.filter(project_id=project_id, verdict__outcome_of__isnull=False)


def ungrouped(grouper: Grouper) -> list[Failure]:
    """From the newest days first, in the order of the sessions' draws. Sets `finished_days`, without saving."""
    failures: Counter[int] = Counter()
    for day, _, tally in rows_of(Scope(grouper.project, 0, LATEST_TIME)):
        failures[day] += int(tally.get("n", 0) - tally.get("successes", 0))
    days = sorted(+failures, reverse=True)[:DAYS_GROUPED]
    grouped = dict(counted(grouper.pk).filter(day__in=days).values_list("day").annotate(Count("pk")))
    found: list[tuple[float, Failure]] = []
    finished = {}
    for day in days:
        # Each day is looked at again daily, since a failure may gain a reason without either count changing.
        state = [failures[day], grouped.get(day, 0), day_of(time.time())]
        if grouper.finished_days.get(str(day)) == state:
            finished[str(day)] = state
        elif len(found) < ENOUGH_FOR_A_RUN:
            if waiting := _ungrouped_of(grouper, day):
                found += waiting
            else:
                finished[str(day)] = state
    grouper.finished_days = finished
    return [failure for _, failure in sorted(found)]


def _ungrouped_of(grouper: Grouper, day: int) -> list[tuple[float, Failure]]:
    sessions = Scope(grouper.project, day * DAY, (day + 1) * DAY).find(verdict="failure")
    columns = ("draw", "outcome", "outcome__failure_reason", "outcome__created_at", "outcome__grouping__day")
    sample = list(sessions.filter(outcome__failure_reason__gt="").order_by("draw").values_list(*columns)[:MOST_PER_DAY])
    # As a busy day goes on, later failures take the place of earlier ones, so its sample stays fair to the evening.
    Grouping.objects.filter(project=grouper.project, day=day).exclude(pk__in=[row[1] for row in sample]).delete()
    return [(draw, Failure(pk, day, reason, at)) for draw, pk, reason, at, grouped_on in sample if grouped_on != day]


def store_themes(project_id: int, chosen: Mapping[Failure, Named | None]) -> None:
    """Call under the project's lock. A name that the project has had before is that theme again."""
    themes = {key_of(theme.name): theme for theme in Theme.objects.filter(project_id=project_id)}
    present = Verdict.objects.only("pk").in_bulk([failure.verdict for failure in chosen])
    rows = []
    for failure, named in chosen.items():
        if failure.verdict not in present:
            continue
        theme = themes.get(key_of(named.name)) if named else None
        if named and not theme:
            theme = themes[key_of(named.name)] = Theme.objects.create(
                project_id=project_id, name=named.name, description=named.description, last_day=failure.day
            )
        if theme:
            theme.last_day = max(theme.last_day, failure.day)
        rows.append(Grouping(verdict_id=failure.verdict, project_id=project_id, day=failure.day, theme=theme))
    Grouping.objects.bulk_create(rows, update_conflicts=True, unique_fields=["verdict"], update_fields=["day", "theme"])
    Theme.objects.bulk_update(themes.values(), ["last_day"])

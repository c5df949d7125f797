"""Failure themes, for their page and for the dashboard."""

from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlencode

from apps.insights.themes.figures import MOST_GROUPS, FailureGroups, Group, earliest
from apps.portal.charts import Trend
from apps.portal.dashboard.answer import judged_alike
from apps.portal.dashboard.metrics import Difference, Metric, difference
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.trends import MOST_SPARK_POINTS, spark
from apps.portal.sessions.address import failure_label

ON_DASHBOARD = 5
SHARE = Metric("share", "Share of sessions", lower_is_better=True)


class ThemeRow(NamedTuple):
    group: Group
    name: str
    url: str
    week_urls: tuple[str, str]
    """Of the week before, and of the last."""

    spark: Trend | None
    difference: Difference | None


def failure_groups(view: Selection) -> FailureGroups:
    rows = view.overview.rows(replace(view.scope, start=earliest(view.scope)))
    return FailureGroups(view.scope, rows)


def theme_rows(view: Selection, groups: FailureGroups, limit: int = MOST_GROUPS) -> list[ThemeRow]:
    overview, rows = view.overview, []
    before, now = (view.sessions_of(start=week.start, end=week.end) for week in (overview.baseline, overview.current))
    for group in groups.largest(limit):
        chosen = urlencode({"theme": group.theme.pk} if group.theme else {"failure_type": group.failure_type})
        rows.append(
            ThemeRow(
                group,
                group.theme.name if group.theme else failure_label(group.failure_type or ""),
                f"{view.sessions}&{chosen}",
                (f"{before}&{chosen}", f"{now}&{chosen}"),
                spark(list(group.days.values())[-MOST_SPARK_POINTS:], SHARE),
                difference(
                    SHARE, group.week.change, testable=judged_alike(overview.current.figures, overview.baseline.figures)
                ),
            )
        )
    return rows


def top_themes(view: Selection) -> list[ThemeRow]:
    """None without themes, since the dashboard lists the failure types anyway."""
    groups = failure_groups(view) if view.project.themes.exists() else None
    return theme_rows(view, groups, ON_DASHBOARD) if groups and groups.by_theme else []

"""One learning's trend, and what the learning judges said of it."""

from collections import Counter
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet

from apps.conversations.models import Learning
from apps.evaluation.figures.statistics import rate
from apps.evaluation.models import Diagnosis, Impact, LearningVerdict
from apps.portal.charts import Point
from apps.portal.dashboard.breakdowns import Bar, bars
from apps.portal.dashboard.metrics import SUCCESS
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.trends import point_of


class Finding(NamedTuple):
    group: str
    label: str
    field: str
    value: Any


FINDINGS = {
    "relevant": Finding("Relevance", "Relevant", "is_relevant", True),
    "irrelevant": Finding("Relevance", "Not relevant", "is_relevant", False),
    "helped": Finding("Impact", "Helped", "impact", Impact.POSITIVE),
    "neutral": Finding("Impact", "Made no difference", "impact", Impact.NEUTRAL),
    "hurt": Finding("Impact", "Hurt", "impact", Impact.NEGATIVE),
    **{value: Finding("Diagnosis", label, "diagnosis", value) for value, label in Diagnosis.choices},
}


def verdicts_on(view: Selection, learning: Learning, finding: str = "") -> QuerySet[LearningVerdict]:
    wanted = Q(**{FINDINGS[finding].field: FINDINGS[finding].value}) if finding else Q()
    return learning.verdicts.filter(view.scope.period("session__dated_at"), view.scope.labels("session__"), wanted)


def findings(view: Selection, learning: Learning) -> dict[str, list[Bar]]:
    """By group. A reply on which a judge failed is in no bar of that judge's group."""
    counts: Counter[tuple[str, Any]] = Counter()
    fields = ("is_relevant", "impact", "diagnosis")
    for *values, n in verdicts_on(view, learning).values_list(*fields).annotate(n=Count("*")):
        counts.update(dict.fromkeys(zip(fields, values, strict=True), n))
    groups: dict[str, list[tuple[str, int, str]]] = {}
    for name, (group, label, field, value) in FINDINGS.items():
        groups.setdefault(group, []).append((label, counts[field, value], f"{view.url(finding=name)}#verdicts"))
    return {group: bars(each) for group, each in groups.items()} if counts else {}


def points(view: Selection, learning: Learning) -> list[Point]:
    series, found = view.overview.rule_series(learning.pk), []
    for bucket in view.overview.buckets:
        (successes, n), overall = series.get(bucket.ts, (0, 0)), bucket.figures.success
        used, unused = rate(successes, n), rate(overall.total - successes, overall.n - n)
        url = f"{view.sessions_of(start=bucket.start, end=bucket.end)}&learning={learning.pk}&verdict=any"
        found.append(point_of(bucket, SUCCESS, ("With it", used), ("Without it", unused), url))
    return found

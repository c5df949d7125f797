"""The lists under the trend."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Left

from apps.conversations.models import Message, Session
from apps.evaluation.figures.rules import Rule
from apps.evaluation.figures.statistics import Estimate
from apps.evaluation.figures.tally import BIN_LABELS, Figures
from apps.evaluation.sessions.filters import to_label
from apps.portal.charts import Trend, interval_plots
from apps.portal.dashboard.metrics import SUCCESS, Difference, Metric, Reading, difference
from apps.portal.dashboard.selection import Selection
from apps.portal.dashboard.trends import MOST_SPARK_POINTS, spark
from apps.portal.sessions.address import failure_label

LISTED = 8
RULES_EACH_WAY = 3
SCORE = Metric("score", "Score", is_rate=False, lower_is_better=None)


class Bar(NamedTuple):
    label: str
    n: int
    share: float
    width: float
    url: str


def bars(counts: list[tuple[str, int, str]]) -> list[Bar]:
    """From a label, a count and a link each. The largest fills the row."""
    total, largest = sum(n for _, n, _ in counts), max((n for _, n, _ in counts), default=0)
    return [Bar(label, n, n / total, round(100 * n / largest, 1), url) for label, n, url in counts if n]


def failure_types(view: Selection) -> list[Bar]:
    counts = view.overview.figures.failure_types.items()
    return bars(
        [(failure_label(kind), n, f"{view.sessions}&{urlencode({'failure_type': kind})}") for kind, n in counts]
    )


def histogram(view: Selection) -> list[dict[str, Any]]:
    """Shares, not counts, since the two periods differ in size."""
    periods = view.overview.baseline, view.overview.current
    shares = [[n / period.figures.n if n else 0 for n in period.figures.histogram] for period in periods]
    tallest = max(max(each) for each in shares) or 1
    return [
        {
            "label": label,
            "bars": [
                {
                    "n": period.figures.histogram[place],
                    "share": own[place],
                    "height": (height := round(max(100 * own[place] / tallest, 1), 1)),
                    "top": round(100 - height, 1),
                    "url": f"{view.sessions_of(start=period.start, end=period.end)}&corrections={place}",
                }
                if period.figures.n
                else None
                for period, own in zip(periods, shares, strict=True)
            ],
        }
        for place, label in enumerate(BIN_LABELS)
    ]


@dataclass
class RuleRow:
    rule: Rule
    lift: Difference | None
    plot: dict[str, float]


def rule_rows(rules: list[Rule]) -> list[RuleRow]:
    plots = interval_plots([rule.lift for rule in rules])
    return [RuleRow(rule, difference(SUCCESS, rule.lift), plot) for rule, plot in zip(rules, plots, strict=True)]


def telling_rules(rules: list[Rule]) -> list[Rule]:
    """The best and the worst. Clear ones come first, so that a rare rule's luck cannot crowd them out."""
    ranked = sorted(
        ((rule.lift.is_clear, abs(rule.lift.value), rule.pk, rule.lift.value >= 0) for rule in rules if rule.lift),
        reverse=True,
    )
    chosen = {
        pk for side in (True, False) for pk in [pk for _, _, pk, helps in ranked if helps == side][:RULES_EACH_WAY]
    }
    return [rule for rule in rules if rule.pk in chosen] or rules[: 2 * RULES_EACH_WAY]


class Group(NamedTuple):
    label: str
    reading: Reading
    width: float
    url: str


def versions(view: Selection) -> list[Group]:
    """Newest first."""
    born = {mark.agent_version: mark.ts for mark in view.overview.marks}
    judged = [(name, figures) for name, figures in view.overview.by_version.items() if figures.n]
    listed = sorted(judged, key=lambda pair: -born.get(pair[0], 0))[:LISTED]
    return [_group(view, "version", name, figures, version=name) for name, figures in listed]


def sources(view: Selection) -> list[Group]:
    by_source = islice(view.overview.by_source.items(), LISTED)
    return [_group(view, "source", name, figures, sources=[name]) for name, figures in by_source if figures.n]


def _group(view: Selection, parameter: str, name: str, figures: Figures, **scope: Any) -> Group:
    reading = Reading(SUCCESS, figures, view.sessions_of(**scope))
    width = round(100 * (reading.estimate.value or 0), 1)
    return Group(to_label(name), reading, width, view.url(**{parameter: to_label(name)}))


class Scorer(NamedTuple):
    name: str
    current: Estimate
    interval: str
    difference: Difference | None
    spark: Trend | None
    url: str


def scorers(view: Selection) -> list[Scorer]:
    if not view.overview.scorers:
        return []
    sessions = view.sessions_of(start=view.overview.current.start)
    recent, unknown = (
        [bucket.figures.scores for bucket in view.overview.buckets[-MOST_SPARK_POINTS:]],
        Figures().success,
    )
    return [
        Scorer(
            name,
            tile.current,
            SCORE.interval(tile.current),
            difference(SCORE, tile.change),
            spark([scores.get(name, unknown) for scores in recent], SCORE),
            f"{sessions}&{urlencode({'score': name, 'holdout': 0})}",
        )
        for name, tile in view.overview.scorers.items()
    ]


def opening_of(session: str = "pk") -> Subquery:
    """The start of the first message of the session that this field names."""
    first = Message.objects.filter(session=OuterRef(session)).order_by(*Message.IN_ORDER)
    return Subquery(first.values(text=Left("content", 200))[:1])


def newest(sessions: QuerySet[Session]) -> list[Session]:
    # In two steps, so that no opening is looked up for a session that is then left out.
    found = Session.objects.filter(pk__in=list(sessions.values_list("pk", flat=True)[:LISTED]))
    return list(found.select_related("outcome").annotate(opening=opening_of()).order_by("-dated_at", "-id"))

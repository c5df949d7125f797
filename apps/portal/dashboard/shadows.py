"""Served replies against the replies made without learnings."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from msgspec.structs import asdict

from apps.core.times import DAY, day_of
from apps.evaluation.figures.periods import bucket_of
from apps.evaluation.figures.shadows import ShadowTrend, comparisons
from apps.evaluation.models import Lean, ShadowComparison
from apps.portal.dashboard.breakdowns import opening_of
from apps.portal.dashboard.selection import Selection, label_of

TOP_DISAGREEMENTS = 10
RESULTS = {
    "wins": ("Wins", Q(lean__gt=0)),
    "ties": ("Ties", Q(lean=0)),
    "losses": ("Losses", Q(lean__lt=0)),
    "disagreements": ("Clear losses", Q(lean=Lean.SHADOW_IS_BETTER)),
}


@dataclass
class ShadowPanel:
    trend: ShadowTrend
    columns: list[dict[str, Any]]
    disagreements: QuerySet[ShadowComparison]


def compared(view: Selection, result: str) -> QuerySet[ShadowComparison]:
    return comparisons(view.scope).filter(RESULTS[result][1])


def shadow_panel(view: Selection) -> ShadowPanel | None:
    trend = view.overview.shadow
    if not (trend.total.n or trend.unjudged):
        return None
    top = list(compared(view, "disagreements").values_list("pk", flat=True)[:TOP_DISAGREEMENTS])
    listed = ShadowComparison.objects.filter(pk__in=top).annotate(opening=opening_of("session"))
    return ShadowPanel(trend, _columns(view, trend), listed.order_by("-message_at", "-id"))


def _columns(view: Selection, trend: ShadowTrend) -> list[dict[str, Any]]:
    """A stacked bar for each bucket, in percentages of the plot."""
    counts: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for ts, contest in trend.daily.items():
        counts[bucket_of(day_of(ts), view.bucket) * DAY].update(asdict(contest))
    tallest, buckets, columns = max((each.total() for each in counts.values()), default=1), view.overview.buckets, []
    for place, bucket in enumerate(buckets):
        if own := counts.get(bucket.ts):
            parts, top = [], 100.0
            for name in ("wins", "ties", "losses"):
                top -= (height := 100 * own[name] / tallest)
                parts.append((name, round(top, 2), round(height, 2)))
            step, title = 100 / len(buckets), f"{label_of(bucket.start, bucket.end)}: "
            title += ", ".join(f"{name} {own[name]:,}" for name, _, _ in parts)
            columns.append(
                {"x": round((place + 0.15) * step, 3), "width": round(0.7 * step, 3), "parts": parts, "title": title}
            )
    return columns

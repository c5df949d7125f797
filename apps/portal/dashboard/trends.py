"""The overview's buckets as charts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from apps.core.times import DAY, day_of, to_datetime
from apps.evaluation.figures.periods import Bucket, bucket_of
from apps.evaluation.figures.statistics import Estimate
from apps.portal.charts import Point, Trend
from apps.portal.dashboard.answer import judged_alike
from apps.portal.dashboard.metrics import Difference, Metric, Reading, difference
from apps.portal.dashboard.selection import Selection, label_of

MOST_SPARK_POINTS = 30
FEWEST_SPARK_POINTS = 5


def point_of(
    bucket: Bucket, metric: Metric, series: tuple[str, Estimate], baseline: tuple[str, Estimate], url: str
) -> Point:
    """`series` and `baseline` are each a name and the bucket's figure."""
    (name, estimate), (baseline_name, other) = series, baseline
    lines = [(name, f"{metric.write(estimate.value)} ({metric.sample(estimate)})")]
    lines.append(("95% interval", metric.interval(estimate)))
    if other.n:
        lines.append((baseline_name, f"{metric.write(other.value)} ({metric.sample(other)})"))
    start = to_datetime(bucket.start)
    return Point(
        f"{start.day} {start:%b}",
        estimate.value,
        title=f"{label_of(bucket.start, bucket.end)}, UTC{' (partial)' if bucket.is_partial else ''}",
        low=estimate.low,
        high=estimate.high,
        baseline=other.value,
        partial=bucket.is_partial,
        url=url,
        lines=lines,
    )


def trend_of(points: list[Point], metric: Metric) -> Trend | None:
    values = [value for point in points for value in (point.value, point.baseline) if value is not None]
    # A bucket that has only just begun has a very wide interval, which would flatten all the others.
    whole = [point for point in points if not point.partial] or points
    ends = [end for point in whole for end in (point.low, point.high) if end is not None]
    if not metric.is_rate:
        ends = [min(end, 2 * max(values)) for end in ends]
    return Trend(points, metric.scale(values + ends), metric.tick) if values else None


@dataclass
class HeroRow:
    point: Point
    reading: Reading
    holdout: Reading
    failures: int


def hero_rows(view: Selection) -> list[HeroRow]:
    metric, marks, rows = view.metric, defaultdict(list), []
    for mark in view.overview.marks:
        name = ("New judge", f"Judge {mark.judge.number}") if mark.judge else ("New version", mark.agent_version or "")
        marks[bucket_of(day_of(mark.ts), view.bucket) * DAY].append(name)
    for bucket in view.overview.buckets:
        sessions = view.sessions_of(start=bucket.start, end=bucket.end)
        reading = Reading(metric, bucket.figures, sessions)
        holdout = Reading(metric, bucket.holdout, f"{sessions}&holdout=1")
        url = f"{sessions}&{metric.population}"
        point = point_of(bucket, metric, (metric.label, reading.estimate), ("Holdout", holdout.estimate), url)
        point.marks = [name for _, name in marks[bucket.ts]]
        point.lines += marks[bucket.ts][:5]
        rows.append(HeroRow(point, reading, holdout, bucket.figures.n - int(bucket.figures.success.total)))
    return rows


def spark(estimates: Sequence[Estimate], metric: Metric) -> Trend | None:
    """From the first known value to the last."""
    known = {place: estimate.value for place, estimate in enumerate(estimates) if estimate.value is not None}
    if len(known) < FEWEST_SPARK_POINTS:
        return None
    points = [Point("", known.get(place)) for place in range(min(known), max(known) + 1)]
    return Trend(points, metric.tight_scale(list(known.values())))


@dataclass
class TileView:
    reading: Reading
    difference: Difference | None
    spark: Trend | None
    url: str


def tiles(view: Selection, metrics: Sequence[Metric]) -> list[TileView]:
    overview = view.overview
    sessions = view.sessions_of(start=overview.current.start)
    alike = judged_alike(overview.current.figures, overview.baseline.figures)
    return [
        TileView(
            Reading(metric, overview.current.figures, sessions),
            difference(metric, overview.tiles[metric.name].change, testable=alike),
            spark([metric.of(bucket.figures) for bucket in overview.buckets[-MOST_SPARK_POINTS:]], metric),
            view.url(metric=metric.name),
        )
        for metric in metrics
    ]

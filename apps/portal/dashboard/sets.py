"""Two sets of sources, side by side."""

from dataclasses import dataclass
from typing import NamedTuple

from apps.evaluation.figures.statistics import change
from apps.evaluation.sessions.filters import from_label, to_label
from apps.portal.dashboard.answer import judged_alike
from apps.portal.dashboard.metrics import METRICS, Difference, Reading, difference
from apps.portal.dashboard.selection import Selection
from apps.portal.links import sessions_url


class SetRow(NamedTuple):
    a: Reading
    b: Reading
    difference: Difference | None


@dataclass
class Comparison:
    choices: list[str]
    sides: dict[str, list[str]]
    """The labels in each set, by its parameter."""

    rows: list[SetRow]
    overlap: bool
    alike: bool


def compare_sets(view: Selection) -> Comparison | None:
    """Until someone chooses, the two busiest sources."""
    overview = view.overview
    sides = {name: view.query.getlist(name) for name in ("a", "b")}
    if not any(sides.values()):
        counts = overview.of_sources(overview.sources).evaluated_sources
        busiest = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
        if len(busiest) < 2:
            return None
        sides = {name: [to_label(source)] for name, source in zip(sides, busiest, strict=True)}
    a, b = (overview.of_sources([from_label(label) for label in labels]) for labels in sides.values())
    overlap, rows = not set(sides["a"]).isdisjoint(sides["b"]), []
    alike = not (a.figures.n and b.figures.n) or judged_alike(a.figures, b.figures)
    for metric in METRICS.values():
        left, right = (Reading(metric, side.figures, sessions_url(side.scope)) for side in (a, b))
        # The interval assumes that no session is on both sides.
        gap = difference(metric, change(left.estimate, right.estimate), testable=alike and not overlap)
        rows.append(SetRow(left, right, gap))
    return Comparison(sorted({*map(to_label, overview.sources), *sides["a"], *sides["b"]}), sides, rows, overlap, alike)

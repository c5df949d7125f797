"""The scores that belong to a turn."""

from math import isfinite

from apps.connections.providers.records import Record, is_scorer
from apps.conversations.turns import MAX_ID_LENGTH

from .spans import SpanTree

MAX_SCORES = 100
_LARGEST = 1e100

Totals = dict[str, tuple[float, int]]
"""For each name, a sum and a count."""


def scores_of(span: Record, tree: SpanTree | None) -> dict[str, float]:
    """The span's own scores, and for other names the mean of those given above it, beneath it or to the trace."""
    own = _numeric(span) if span["scores"] else {}
    totals = tree and tree.once("scores", lambda: _totals(tree)).get(span["id"])
    return {name: total / count for name, (total, count) in totals.items()} | own if totals else own


def _numeric(span: Record) -> dict[str, float]:
    scores = [
        (name, float(value))
        for name, value in span["scores"].items()
        if type(value) in (int, float, bool) and abs(value) < _LARGEST and 0 < len(name) <= MAX_ID_LENGTH
    ]
    return {name: value for name, value in sorted(scores)[:MAX_SCORES] if isfinite(value)}


def _totals(tree: SpanTree) -> dict[str, Totals]:
    if not any(span["scores"] for span in tree.spans):
        return {}
    spans, parents = tree.outline.spans, tree.outline.parents
    whole_trace: Totals = {}
    given: list[Totals] = [{} for _ in spans]
    subjects: list[int] = []
    for place, (span, parent) in enumerate(zip(spans, parents, strict=True)):
        subjects.append(subjects[parent] if parent >= 0 and span["id"] in tree.scoring else place)
        scores = {name: (value, 1) for name, value in _numeric(span).items()}
        _add(whole_trace if is_scorer(span) and not span["span_parents"] else given[subjects[place]], scores)

    within = [dict(totals) for totals in given]
    for place in reversed(range(len(spans))):
        if parents[place] >= 0:
            _add(within[parents[place]], within[place])
    above: list[Totals] = []
    for parent in parents:
        above.append(whole_trace if parent < 0 else _sum(above[parent], given[parent]))
    return {span["id"]: _sum(above[place], within[place]) for place, span in enumerate(spans)}


def _sum(first: Totals, second: Totals) -> Totals:
    return _add(dict(first), second) if second else first


def _add(totals: Totals, more: Totals) -> Totals:
    for name, (total, count) in more.items():
        if name in totals:
            totals[name] = totals[name][0] + total, totals[name][1] + count
        elif len(totals) < MAX_SCORES:
            totals[name] = total, count
    return totals

"""The geometry of trends and intervals. Positions are percentages of the plot, so one drawing fits any width."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from math import ceil, floor, inf, log10

from apps.evaluation.figures.statistics import Change

RULES = 4
MOST_LABELS = 8
LONGEST_CAPTION = 18
# The share of the plot that one character of a caption takes, on a laptop and on a phone.
WIDE_CHARACTER, NARROW_CHARACTER = 0.85, 2.1


@dataclass
class Point:
    """One bucket. Without a value it is a gap."""

    label: str
    value: float | None
    title: str = ""
    low: float | None = None
    high: float | None = None
    baseline: float | None = None
    partial: bool = False
    url: str = ""
    lines: list[tuple[str, str]] = field(default_factory=list)
    """The tooltip's rows."""

    marks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scale:
    bottom: float
    top: float
    step: float

    @classmethod
    def around(cls, values: Sequence[float], *, least_span: float, ceiling: float | None = None) -> Scale:
        """Round ends that hold every value. `least_span` keeps noise from filling the plot."""
        low, high = min(values), max(values)
        spare = max(least_span - (high - low), 0) / 2
        low = max(low - spare, 0)
        high = max(high, low + least_span)
        if ceiling is not None and high > ceiling:
            low, high = max(min(low, ceiling - least_span), 0), ceiling
        rough = (high - low) / (RULES + 1)
        power = 10 ** floor(log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough - 1e-9)
        return cls(floor(low / step + 1e-9) * step, ceil(high / step - 1e-9) * step, step)

    def y(self, value: float) -> float:
        return round(100 * min(max((self.top - value) / (self.top - self.bottom), 0), 1), 2)

    def ticks(self) -> list[float]:
        count = round((self.top - self.bottom) / self.step)
        return [round(self.bottom + self.step * place, 9) for place in range(count + 1)]


@dataclass
class Column:
    point: Point
    left: float
    x: float
    y: float | None
    alone: bool
    """It has no neighbour to draw a line to."""

    labelled: bool
    whisker: tuple[float, float] | None = None
    """The interval of a point that is alone, and so has no band."""

    caption: str = ""
    crowded: bool = False
    """On a phone its caption would run into the next."""

    @property
    def tip(self) -> str:
        return json.dumps([self.point.title, self.point.lines], ensure_ascii=False)

    @property
    def summary(self) -> str:
        return "; ".join([self.point.title, *(f"{name} {value}" for name, value in self.point.lines)])


class Trend:
    def __init__(self, points: list[Point], scale: Scale, tick: Callable[[float], str] = str) -> None:
        self.scale = scale
        self.width = round(100 / len(points), 3)
        self.rules = [(scale.y(value), tick(value)) for value in scale.ticks()]
        known = [False, *(point.value is not None for point in points), False]
        every = ceil(len(points) / MOST_LABELS)
        self.columns = [
            Column(
                point,
                left=round(100 * place / len(points), 3),
                x=round(100 * (place + 0.5) / len(points), 3),
                y=None if point.value is None else scale.y(point.value),
                alone=known[place + 1] and not (known[place] or known[place + 2]),
                labelled=place % every == every // 2,
            )
            for place, point in enumerate(points)
        ]
        self.marked = [column for column in self.columns if column.point.marks]
        self.drawn = [column for column in self.columns if column.y is not None]
        for column in self.drawn:
            if column.alone and column.point.low is not None and column.point.high is not None:
                column.whisker = scale.y(column.point.high), scale.y(column.point.low)
        _caption(self.marked)

    def solid(self) -> str:
        return self._line(partial=False)

    def dashed(self) -> str:
        return self._line(partial=True)

    def area(self) -> str:
        return "".join(f"M{run[0].x},100L{self._through(run, 'value')} {run[-1].x},100Z" for run in self._runs("value"))

    def band(self) -> str:
        return "".join(f"M{self._through(run, 'high')} {self._through(run[::-1], 'low')}Z" for run in self._runs("low"))

    def baseline(self) -> str:
        # The closing "h0" makes a point between two gaps show as a dot.
        return "".join(f"M{self._through(run, 'baseline')}h0" for run in self._runs("baseline"))

    def _line(self, *, partial: bool) -> str:
        pairs = (pair for run in self._runs("value") for pair in pairwise(run))
        return "".join(
            f"M{self._through(pair, 'value')}" for pair in pairs if any(end.point.partial for end in pair) == partial
        )

    def _runs(self, series: str) -> list[list[Column]]:
        grouped = groupby(self.columns, lambda column: getattr(column.point, series) is not None)
        return [list(run) for known, run in grouped if known]

    def _through(self, columns: Sequence[Column], series: str) -> str:
        return " ".join(f"{column.x},{self.scale.y(getattr(column.point, series))}" for column in columns)


def interval_plots(changes: Sequence[Change | None], *, least_reach: float = 0) -> list[dict[str, float]]:
    """Each change and its interval along one axis with zero in the middle."""
    ends = [{"low": each.low, "value": each.value, "high": each.high} if each else {} for each in changes]
    reach = max([least_reach, *(abs(end or 0) for each in ends for end in each.values())]) or 1
    return [{name: round(50 + 48 * (end or 0) / reach, 1) for name, end in each.items()} for each in ends]


def _caption(marked: list[Column]) -> None:
    """Name as many marks as fit, the newest first. The tooltip and the table name them all."""
    later = None
    for column in reversed(marked):
        text = ", ".join(column.point.marks)
        text = text if len(text) <= LONGEST_CAPTION else f"{text[: LONGEST_CAPTION - 1]}…"
        room = inf if later is None else (later.x - column.x) / ((len(text) + len(later.caption)) / 2)
        if room >= WIDE_CHARACTER:
            column.caption, column.crowded, later = text, room < NARROW_CHARACTER, column

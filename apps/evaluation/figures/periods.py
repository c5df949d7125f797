"""Figures over time: the buckets of a trend, and one period against the one before."""

from typing import Literal

from msgspec import Struct

from apps.core.times import DAY
from apps.evaluation.figures.statistics import Change, Estimate, change
from apps.evaluation.figures.tally import Figures
from apps.evaluation.models import JudgeVersion

Step = Literal["day", "week"]

STEP_DAYS = {"day": 1, "week": 7}
WEEK = 7 * DAY

_FIRST_MONDAY = 4


def bucket_of(day: int, step: Step) -> int:
    """The bucket's first day. Weeks start on Monday."""
    return day - (day - _FIRST_MONDAY) % STEP_DAYS[step]


class Period(Struct, frozen=True):
    """From `start` up to, but not including, `end`."""

    start: float
    end: float
    figures: Figures


class Bucket(Struct, frozen=True):
    """A UTC day or week. To open its sessions, use `start` and `end`, which stay inside the window."""

    ts: int
    """The first second of the whole day or week."""

    start: float
    end: float
    is_partial: bool
    """Cut by the window, or not over yet."""

    figures: Figures
    holdout: Figures


class Tile(Struct, frozen=True):
    current: Estimate
    baseline: Estimate

    @property
    def change(self) -> Change | None:
        """None when either period has no data."""
        return change(self.current, self.baseline)


class Mark(Struct, frozen=True):
    """The first day of an agent version, or of a judge version."""

    ts: int
    agent_version: str | None = None
    judge: JudgeVersion | None = None

"""Is the agent getting better? One sentence, which claims no more than the figures show."""

from typing import NamedTuple

from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.tally import Figures
from apps.portal.dashboard.selection import label_of
from apps.portal.formats import percent

STEADY_WITHIN = 0.03
"""With the whole interval of the change inside this, no news is an answer and not a lack of data."""


class Answer(NamedTuple):
    headline: str
    detail: str
    tone: str = ""
    icon: str = "clock"


def answer(overview: Overview) -> Answer:
    tile = overview.tiles["success"]
    now, before, change = tile.current, tile.baseline, tile.change
    if now.value is None:
        return Answer("Too early to tell", "No session in the last week of this range has a verdict.")
    if change is None:
        period = label_of(overview.current.start, overview.current.end)
        detail = f"Success was {percent(now.value)} in {period}; the week before has no verdicts."
        return Answer("Too early to tell", detail)
    moved = f"Success went from {percent(before.value)} to {percent(now.value)}"
    if change.value == 0:
        moved = f"Success stayed at {percent(now.value)}"
    if change.is_clear and not judged_alike(overview):
        detail = f"{moved}, but the two periods were not judged in the same way."
        return Answer("Too early to tell", detail, "held", "alert")
    if change.is_clear and change.value > 0:
        return Answer("The agent is getting better", f"{moved}, which is more than noise.", "good", "up")
    if change.is_clear:
        return Answer("The agent is getting worse", f"{moved}, which is more than noise.", "bad", "down")
    if change.low is not None and change.high is not None and max(-change.low, change.high) <= STEADY_WITHIN:
        detail = f"{moved}; any real change is within {STEADY_WITHIN * 100:g} points."
        return Answer("The agent is holding steady", detail, icon="minus")
    return Answer("Too early to tell", f"{moved}. There are too few verdicts to tell a change from noise.")


def judged_alike(overview: Overview) -> bool:
    """Otherwise a change between the two periods may be the judge's and not the agent's."""
    return _main_judge(overview.current.figures) == _main_judge(overview.baseline.figures)


def _main_judge(figures: Figures) -> int | None:
    """The judge version behind most outcomes; None if most were not a model's."""
    judges: dict[int | None, int] = {None: figures.n - sum(figures.judges.values())}
    judges.update(figures.judges.items())
    return max(judges, key=judges.__getitem__)

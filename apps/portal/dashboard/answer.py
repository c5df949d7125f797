"""Is the agent getting better? One sentence, which claims no more than the figures show."""

from dataclasses import replace

from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.tally import Figures
from apps.insights.moved.comparison import compare
from apps.insights.moved.split import NEGLIGIBLE, Certainty, Obstacle, certainty
from apps.portal.dashboard.selection import label_of
from apps.portal.formats import percent
from apps.portal.insights.wording import Answer, conclusion, movement


def answer(overview: Overview) -> Answer:
    tile = overview.tiles["success"]
    now, before, change = tile.current, tile.baseline, tile.change
    if now.value is None:
        return Answer("Too early to tell", "No session in the last week of this range has a verdict.")
    if change is None:
        period = label_of(overview.current.start, overview.current.end)
        detail = f"Success was {percent(now.value)} in {period}; the week before has no verdicts."
        return Answer("Too early to tell", detail)
    weeks = (replace(overview.scope, start=week.start, end=week.end) for week in (overview.baseline, overview.current))
    split, moved = compare(*weeks, read=overview.rows).split, movement(before.value, now.value)
    if split.agent is None:
        unlike = "were not judged in the same way"
        if split.obstacle == Obstacle.NO_SHARED_SOURCES:
            unlike = "have too few sources in common"
        return Answer("Too early to tell", f"{moved}, but the two periods {unlike}.", "held", "alert")
    found = conclusion(split)
    if split.agent.is_clear:
        headline = f"The agent is getting {'better' if split.agent.value > 0 else 'worse'}"
        is_plain = change.is_clear and change.value * split.agent.value > 0
        return found._replace(
            headline=headline, detail=f"{moved}, which is more than noise." if is_plain else found.detail
        )
    if not change.is_clear and certainty(split.agent) != Certainty.TOO_EARLY:
        detail = f"{moved}; any real change in the agent is within {NEGLIGIBLE * 100:g} points."
        return Answer("The agent is holding steady", detail, icon="minus")
    return found


def judged_alike(now: Figures, before: Figures) -> bool:
    """Otherwise a difference between the two may be the judge's and not the agent's."""
    if _main_judge(now) != _main_judge(before):
        return False
    if not (now.judges and before.judges):
        return True
    shares = [{pk: n / sum(side.judges.values()) for pk, n in side.judges.items()} for side in (now, before)]
    return 1 - sum(min(share, shares[1].get(pk, 0)) for pk, share in shares[0].items()) <= NEGLIGIBLE


def _main_judge(figures: Figures) -> int | None:
    """The judge version behind most outcomes; None if most were not a model's."""
    judges: dict[int | None, int] = {None: figures.n - sum(figures.judges.values())}
    judges.update(figures.judges.items())
    return max(judges, key=judges.__getitem__)

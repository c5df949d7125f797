"""Which of the range's sessions have a verdict, and why the rest have none."""

from typing import NamedTuple

from apps.evaluation.ledger import State
from apps.portal.dashboard.selection import Selection

MEANINGS = {
    State.JUDGED: "Has a verdict or a reported outcome",
    State.ACTIVE: "Judged once it has gone quiet",
    State.WAITING: "In the judge's queue",
    State.NOT_SAMPLED: "Left out by the judge's settings",
    State.OVER_BUDGET: "Today's token budget is spent",
    State.INCOMPLETE: "Cut short by a source's history limit",
    State.NO_MODEL: "There is no model to judge it",
    State.JUDGE_ERROR: "The judge gave no usable answer",
}


class Entry(NamedTuple):
    state: State
    meaning: str
    n: int
    share: float
    left: float
    width: float


def entries(view: Selection) -> list[Entry]:
    coverage, before, found = view.overview.coverage, 0, []
    for state, n in coverage.states.items():
        if n:
            left, width = (round(100 * count / coverage.total, 2) for count in (before, n))
            found.append(Entry(state, MEANINGS[state], n, n / coverage.total, left, width))
            before += n
    return found

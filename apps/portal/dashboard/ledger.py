"""Which of the range's sessions have a verdict, from which judge, and why the rest have none."""

from typing import NamedTuple

from apps.core.models import Worker
from apps.evaluation.judging.history import earlier_versions, outdated_sessions
from apps.evaluation.ledger import State
from apps.evaluation.models import JudgeVersion
from apps.evaluation.pauses import current_pause
from apps.llm.services import model_for
from apps.portal.dashboard.selection import Selection
from apps.portal.formats import moment
from apps.projects.models import Project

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


class JudgeChange(NamedTuple):
    counts: dict[JudgeVersion, int]
    can_catch_up: bool


def judge_change(view: Selection) -> JudgeChange | None:
    """None while all of the range's verdicts are by the present judge."""
    counts = view.overview.judges
    replaced = bool(counts) and earlier_versions(view.project.pk).filter(pk__in=[judge.pk for judge in counts]).exists()
    if not replaced and len(counts) < 2:
        return None
    return JudgeChange(counts, replaced and outdated_sessions(view.project.pk).exists())


def standstill(project: Project) -> str:
    """Why work for the judge is not moving, if it is not."""
    if not Worker.objects.alive().exists():
        return "No worker is running, so nothing is being judged. Restart the server."
    model = model_for(project)
    if pause := model and current_pause(project.pk, model):
        cause = "The model's provider asked for a pause" if pause.budget is None else "Today's token budget is spent"
        return f"{cause}. Judging goes on at {moment(pause.until)}."
    return ""

"""Tries a model and a rubric on real sessions before they are saved. Tokens are counted; no verdict is stored."""

from typing import NamedTuple

from apps.conversations.models import Hold, Session
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judges.session import session_question
from apps.evaluation.judges.transcript import read_lines
from apps.evaluation.models import JudgeCall, Verdict
from apps.llm.errors import ModelError, OverBudget, Timeout, Unreachable

TRIAL_SESSIONS = 5
RECENT = 200


class Trial(NamedTuple):
    session: Session
    """`session.outcome`, if it `has_outcome`, is the verdict that counts today."""

    verdict: Verdict | None = None
    call: JudgeCall | None = None
    """Has the tokens, the cuts and the prompt."""

    error: ModelError | OverBudget | None = None


def try_rubric(bench: Bench) -> list[Trial]:
    """Judges up to five sessions, one after another. Call it outside any transaction.

    Build the bench from unsaved values: `Bench(model, EvaluationSettings(project=project, ...))`.
    """
    trials = []
    for session in trial_sessions(bench.project_id):
        trials.append(trial := try_on(bench, session))
        if isinstance(trial.error, Timeout | Unreachable | OverBudget):
            break
    return trials


def trial_sessions(project_id: int) -> list[Session]:
    """The same recent sessions each time, so that two rubrics can be compared; two known failures if there are any."""
    sessions = Session.objects.filter(project_id=project_id, hold=Hold.NONE).select_related("outcome")
    recent = sorted(sessions.order_by("-dated_at")[:RECENT], key=lambda session: session.draw)
    failures = [session for session in recent if session.has_outcome and not session.outcome.is_success]
    return list(dict.fromkeys([*failures[:2], *recent]))[:TRIAL_SESSIONS]


def try_on(bench: Bench, session: Session) -> Trial:
    try:
        question = session_question(bench, read_lines(session.pk))
        return Trial(session, *bench.ask(question, session_id=session.pk, purpose="test"))
    except (ModelError, OverBudget) as error:
        return Trial(session, error=error)

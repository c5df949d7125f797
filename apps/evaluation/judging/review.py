"""Everything that is judged about one session: its outcome, then its learnings and tags."""

import time
from dataclasses import dataclass

from apps.conversations.models import Judging, Session
from apps.core.errors import TurnlightError
from apps.core.leases import Lease, LeaseLost
from apps.evaluation.figures.rollups import recounting
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judges.session import session_question
from apps.evaluation.judges.tags import tags_question
from apps.evaluation.judging.attempts import as_model_error, note_failure, note_spent_budget, note_success
from apps.evaluation.judging.learnings import judge_learnings, plan_learnings
from apps.evaluation.judging.sitting import SessionChanged, Sitting
from apps.evaluation.judging.versions import version_of
from apps.evaluation.models import LearningStatus, Origin, Verdict
from apps.llm.errors import ModelError, OverBudget


@dataclass
class Reviewed:
    verdict: Verdict | None = None
    """The session's outcome, if it is about the session as it stands."""

    is_fresh: bool = False
    learning_status: str = LearningStatus.SKIPPED
    problem: TurnlightError | None = None
    """Why there is no verdict; or, with a verdict, why the learnings or tags are not done."""

    will_retry: bool = False


def review(bench: Bench, lease: Lease, *, since: float | None = None) -> Reviewed:
    """Without `since`, does what is due, as far as sampling allows.

    With it, someone has asked: sampling and the quiet period do not apply, and only verdicts that this judge version
    made on these messages since that time are not made again. A reported outcome always stands.
    """
    sitting, reviewed = Sitting(bench, lease), Reviewed()
    if sitting.session.hold:
        return Reviewed(problem=TurnlightError("Part of this session has not been imported.", code="incomplete"))
    try:
        try:
            _judge_outcome(sitting, reviewed, since)
            if sitting.assessment.follow_up:
                _follow_up(sitting, reviewed, since)
        except OverBudget as error:
            note_spent_budget(bench, error)
            reviewed.problem, reviewed.will_retry = error, True
        except SessionChanged, LeaseLost:
            raise
        except Exception as error:
            _fail(sitting, reviewed, as_model_error(error))
    except SessionChanged:
        return _superseded()
    if reviewed.verdict:
        reviewed.learning_status = sitting.assessment.learning_status
    return reviewed


def review_aside(bench: Bench, lease: Lease, *, since: float) -> Reviewed:
    """A verdict that is kept with the session and counts in no figure. The session's state stays as it is."""
    sitting = Sitting(bench, lease)
    session = sitting.session
    alike = session.verdicts.filter(judge__fingerprint=bench.fingerprint, revision=session.revision)
    if recent := alike.filter(created_at__gte=since).first():
        return Reviewed(recent)
    try:
        verdict, call = bench.ask(session_question(bench, sitting.lines), session_id=session.pk)
        with sitting.storing(), recounting(session.project_id, [session.pk]):
            call.save()
            verdict.call = call
            _store(sitting, verdict, counts=False)
    except (ModelError, OverBudget) as error:
        return Reviewed(problem=error)
    except SessionChanged:
        return _superseded()
    return Reviewed(verdict, is_fresh=True)


def _superseded() -> Reviewed:
    problem = TurnlightError("The session changed while it was being judged.", code="session_changed")
    return Reviewed(learning_status=LearningStatus.SUPERSEDED, problem=problem)


def _judge_outcome(sitting: Sitting, reviewed: Reviewed, since: float | None) -> None:
    bench, session, outcome, asked = sitting.bench, sitting.session, sitting.outcome, since is not None
    if not asked and session.judging != Judging.PENDING:
        reviewed.verdict = outcome
        return
    stands = session.reported or (
        outcome is not None
        and outcome.judge is not None
        and (outcome.revision, outcome.judge.fingerprint) == (session.revision, bench.fingerprint)
        and outcome.created_at >= (since or 0)
    )
    verdict = call = None
    if not stands and (asked or bench.settings.samples(session)):
        verdict, call = bench.ask(session_question(bench, sitting.lines), session_id=session.pk)

    assessment = sitting.assessment
    if asked or bench.settings.samples(session, learnings=True):
        plan_learnings(sitting)
    tagging = bool(bench.settings.tagging_definition)
    assessment.follow_up = assessment.learning_status == LearningStatus.PENDING or tagging
    if verdict or not assessment.follow_up:
        note_success(assessment)

    with sitting.storing(last=not asked and not assessment.follow_up), recounting(session.project_id, [session.pk]):
        if verdict and call:
            call.save()
            verdict.call = call
            _store(sitting, verdict)
        judged = bool(verdict or stands or session.reported)
        session.judging = Judging.DONE if judged else Judging.SKIPPED
        Session.objects.filter(pk=session.pk).update(judging=session.judging, has_outcome=judged or session.has_outcome)
    reviewed.verdict, reviewed.is_fresh = (verdict or outcome) if judged else None, verdict is not None
    if verdict and session.reported:
        reviewed.verdict = Verdict.objects.filter(outcome_of=session).first()


def _store(sitting: Sitting, verdict: Verdict, *, counts: bool = True) -> None:
    session = sitting.session
    verdict.session, verdict.revision, verdict.agent_version = session, session.revision, session.agent_version
    verdict.visibility_snapshot, verdict.gc_epoch = sitting.snapshot, sitting.gc_epoch
    verdict.judge, verdict.created_at = version_of(sitting.bench), time.time()
    # An outcome may have been reported during the call.
    if counts and not session.reported:
        if session.has_outcome:
            Verdict.objects.filter(outcome_of=session).update(outcome_of=None)
        verdict.outcome_of = session
    verdict.save()


def _follow_up(sitting: Sitting, reviewed: Reviewed, since: float | None) -> None:
    bench, assessment, verdict = sitting.bench, sitting.assessment, reviewed.verdict
    error = None
    if assessment.learning_status in (LearningStatus.PENDING, LearningStatus.DEGRADED, LearningStatus.FAILED):
        error = judge_learnings(sitting, since=since or 0)
    if bench.settings.tagging_definition and verdict and verdict.origin == Origin.JUDGE and verdict.tags is None:
        try:
            tags, call = bench.ask(tags_question(bench, verdict), session_id=sitting.session.pk)
        except ModelError as failure:
            error = error or failure
        else:
            with sitting.storing():
                call.save()
                Verdict.objects.filter(pk=verdict.pk).update(tags=tags, tags_call=call)
    with sitting.storing(last=since is None):
        if error:
            reviewed.problem, reviewed.will_retry = error, note_failure(assessment, error, project_id=bench.project_id)
        else:
            note_success(assessment)
        assessment.follow_up = reviewed.will_retry


def _fail(sitting: Sitting, reviewed: Reviewed, error: ModelError) -> None:
    sitting.forget_unsaved()
    session, assessment = sitting.session, sitting.assessment
    with sitting.storing():
        reviewed.problem = error
        reviewed.will_retry = note_failure(assessment, error, project_id=session.project_id)
        if reviewed.will_retry:
            return
        assessment.follow_up = False
        if assessment.learning_status == LearningStatus.PENDING:
            assessment.learning_status = LearningStatus.FAILED
        # A failed second opinion takes nothing from a session that has its verdict.
        if session.judging != Judging.DONE:
            with recounting(session.project_id, [session.pk]):
                Session.objects.filter(pk=session.pk).update(judging=Judging.FAILED)

"""Judging one session while the caller waits."""

import time

from django.db import connection

from apps.conversations.models import Session
from apps.core.errors import TurnlightError
from apps.core.leases import holding
from apps.core.times import DAY
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.review import Reviewed, review, review_aside
from apps.evaluation.judging.sitting import claim_session
from apps.evaluation.models import EvaluationSettings, Verdict

CACHE_SECONDS = DAY
LONGEST_WAIT = 600
POLL_SECONDS = 0.2


def grade_now(session: Session, *, keep_to_sampling: bool = False) -> Reviewed:
    """Call it outside any transaction. `Reviewed.problem` says why there is no verdict.

    A verdict of the last 24 hours by this judge version on these messages is served again. If someone else is judging
    the session, this waits for their answer instead of paying for a second one.

    With `keep_to_sampling`, a session that the sample leaves out gets a verdict that does not count: people pick the
    sessions that went wrong.
    """
    if (bench := Bench.of(session.project_id)) is None:
        if reported := Verdict.objects.filter(outcome_of=session, outcome_of__reported=True).first():
            return Reviewed(reported)
        return _without_verdict("no_model", "No model is set. Choose one in the judge settings.")
    aside = keep_to_sampling and _is_left_out(session, bench.settings)
    deadline = time.monotonic() + LONGEST_WAIT
    while not (lease := claim_session(session.project_id, session.pk)):
        if not Session.objects.filter(pk=session.pk).exists():
            return _gone()
        if time.monotonic() > deadline:
            return _without_verdict("busy", "The session is still being judged. Ask again later.")
        connection.close_if_unusable_or_obsolete()
        time.sleep(POLL_SECONDS)
    with holding(lease):
        return (review_aside if aside else review)(bench, lease, since=time.time() - CACHE_SECONDS)
    return _gone()


def _is_left_out(session: Session, settings: EvaluationSettings) -> bool:
    """A project that samples nothing has only the verdicts that were asked for, and no sample to bias."""
    has_sample = settings.rate(evaluation_only=False) > 0
    return has_sample and not (settings.samples(session) or session.has_outcome or session.hold)


def _gone() -> Reviewed:
    return _without_verdict("session_changed", "The session was removed while it was being judged.")


def _without_verdict(code: str, message: str) -> Reviewed:
    return Reviewed(problem=TurnlightError(message, code=code))

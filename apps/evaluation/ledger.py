"""Every session is in exactly one state, which says why it has a verdict or lacks one."""

import time
from functools import cached_property

from django.conf import settings
from django.db import models
from django.db.models import F, Q, QuerySet
from django.db.models.lookups import LessThanOrEqual

from apps.conversations.models import Hold, Judging, Session
from apps.evaluation.models import Assessment
from apps.evaluation.pauses import is_over_budget
from apps.llm.services import model_for


class State(models.TextChoices):
    JUDGED = "judged", "Judged"
    ACTIVE = "active", "Still active"
    WAITING = "waiting", "Waiting"
    NOT_SAMPLED = "not_sampled", "Not sampled"
    OVER_BUDGET = "over_budget", "Over budget"
    INCOMPLETE = "incomplete", "Incomplete"
    NO_MODEL = "no_model", "No model"
    JUDGE_ERROR = "judge_error", "Judge error"


_BY_JUDGING: dict[str, State] = {
    Judging.DONE: State.JUDGED,
    Judging.FAILED: State.JUDGE_ERROR,
    Judging.SKIPPED: State.NOT_SAMPLED,
}
_BY_HOLD: dict[str, State] = {Hold.INCOMPLETE: State.INCOMPLETE, Hold.AWAITED: State.ACTIVE, Hold.NONE: State.WAITING}

UNHELD = Q(judging=Judging.PENDING, hold=Hold.NONE)
"""Pending, with nothing more to come from an import. Two partial indexes have this condition."""


def lasting_state(judging: str, hold: str, reported: bool) -> State:
    """The state as far as the session's own row tells. The clock and the model decide what WAITING really is."""
    return State.JUDGED if reported else _BY_JUDGING.get(judging) or _BY_HOLD[hold]


def ready_to_judge(now: float) -> Q:
    # Adding zero keeps the planner off the index by activity, from which it would sort the whole backlog by draw.
    return UNHELD & Q(LessThanOrEqual(F("active_at") + 0, now - settings.TURNLIGHT_QUIET_SECONDS))


def unfinished_assessments(project_id: int) -> QuerySet[Assessment]:
    """The judge gave up on learnings, tags or a second opinion, which the session's state does not show."""
    given_up = Assessment.objects.filter(project_id=project_id, follow_up=False, attempts=0).exclude(error_code="")
    return given_up.filter(session__judging__in=(Judging.DONE, Judging.SKIPPED))


class Ledger:
    """The states of a project's sessions at this moment. `Overview.coverage` has their counts."""

    def __init__(self, project_id: int) -> None:
        self.project_id = project_id
        self._now = time.time()
        self._quiet_before = self._now - settings.TURNLIGHT_QUIET_SECONDS

    @cached_property
    def queue_state(self) -> State:
        """That of every session which is ready for the judge: WAITING, NO_MODEL or OVER_BUDGET."""
        if (model := model_for(self.project_id)) is None:
            return State.NO_MODEL
        return State.OVER_BUDGET if is_over_budget(self.project_id, model) else State.WAITING

    @property
    def recently_active(self) -> Q:
        return UNHELD & Q(active_at__gt=self._quiet_before, reported=False)

    def state_of(self, session: Session) -> State:
        """Makes at most one look-up, however many sessions it is asked about."""
        state = lasting_state(session.judging, session.hold, session.reported)
        if state != State.WAITING:
            return state
        return State.ACTIVE if session.active_at > self._quiet_before else self.queue_state

    def condition(self, state: str) -> Q:
        """Filters sessions to those in this state."""
        pending = Q(judging=Judging.PENDING, reported=False)
        match State(state):
            case State.JUDGED:
                return Q(reported=True) | Q(judging=Judging.DONE)
            case State.JUDGE_ERROR:
                return Q(judging=Judging.FAILED, reported=False)
            case State.NOT_SAMPLED:
                return Q(judging=Judging.SKIPPED, reported=False)
            case State.INCOMPLETE:
                return pending & Q(hold=Hold.INCOMPLETE)
            case State.ACTIVE:
                return pending & Q(hold=Hold.AWAITED) | self.recently_active
            case queued:
                ready = ready_to_judge(self._now)
                return ready & Q(reported=False) if queued == self.queue_state else Q(pk__in=[])

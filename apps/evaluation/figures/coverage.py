"""The ledger's counts."""

from django.db.models import Count, F
from msgspec import Struct

from apps.conversations.models import Session
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import Figures
from apps.evaluation.ledger import Ledger, State


class Coverage(Struct, frozen=True):
    total: int
    states: dict[State, int]
    """Every state, in the order of `State`. They add up to `total`, holdouts included."""

    stale: int
    """Sessions that are not in the judged state, and meanwhile count by an earlier verdict."""

    errors: dict[str, int]
    """The judge errors by their code, most frequent first."""


def coverage(scope: Scope, everything: Figures) -> Coverage:
    counted = everything.family("state")
    states = {state: counted.get(state, 0) for state in State}
    if unheld := states[State.WAITING]:
        ledger = Ledger(scope.project.pk)
        # Adding zero hides the date from the planner, which then reads only the few sessions that are active.
        sessions = Session.objects.alias(date=F("dated_at") + 0).filter(scope.period("date"), scope.labels())
        active = min(unheld, sessions.filter(ledger.recently_active, project=scope.project).count())
        states[State.WAITING] = 0
        states[State.ACTIVE] += active
        states[ledger.queue_state] = unheld - active
    errors = {}
    if states[State.JUDGE_ERROR]:
        codes = scope.find(state=State.JUDGE_ERROR).values_list("assessment__error_code").annotate(n=Count("*"))
        errors = dict(codes.order_by("-n"))
    return Coverage(everything.count("sessions"), states, everything.count("stale"), errors)

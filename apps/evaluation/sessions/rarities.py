"""Finds the sessions of a filter that few of them pass.

A list reads sessions by date until its page is full, which for such a filter means nearly all. Neither database can be
trusted to start from the filter's own index instead, so that is tried here.
"""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from apps.conversations.models import Score, Session, SessionLearning
from apps.core.prefixes import is_among
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import LAST_BIN
from apps.evaluation.ledger import UNHELD, Ledger, State, unfinished_assessments
from apps.evaluation.models import Verdict
from apps.evaluation.sessions.filters import Filters, identity_of

RARE = 20_000
"""Rows. Up to here, collecting them all takes a small part of the time that a page may take."""

Clue = tuple[QuerySet[Any], str]
"""Rows that an index finds, and the path from one to its session's date."""


def rare_dates(scope: Scope, filters: Filters) -> list[float] | None:
    """Ascending dates, among which are those of all the sessions that pass. None unless some filter is rare."""
    sized = [(sum(rows[: RARE + 1].count() for rows, _ in clues), clues) for clues in _clues(scope, filters)]
    size, clues = min(sized, key=lambda each: each[0], default=(RARE + 1, []))
    if size > RARE:
        return None
    return sorted({date for rows, path in clues for date in rows.values_list(path, flat=True)})


def _clues(scope: Scope, filters: Filters) -> Iterator[list[Clue]]:
    """For each filter, clues that together lead to every session that passes it, and perhaps to others."""

    def verdicts(*conditions: Any, **values: Any) -> list[Clue]:
        return [(Verdict.objects.filter(*conditions, **values), "session__dated_at")]

    own = Session.objects.filter(project=scope.project)
    if identity := identity_of(filters):
        # Finding a user takes a pass over the whole index of identities, so it is done only once.
        ids = list(own.filter(**identity).values_list("pk", flat=True)[: RARE + 1])
        yield [(Session.objects.filter(pk__in=ids), "dated_at")]
    if "q" in filters:
        # Without a search, these indexes give the sessions in order, however many there are.
        for field, labels in scope.wanted_labels.items():
            yield [(own.filter(is_among(field, labels)), "dated_at")]
    if filters.get("unfinished"):
        yield [(unfinished_assessments(scope.project.pk), "session__dated_at")]
    if "failure_type" in filters:
        yield verdicts(is_among("failure_kind", [filters["failure_type"]]), is_success=False)
    if filters.get("escalated"):
        yield verdicts(is_escalated=True)
    if corrections := filters.get("corrections"):
        yield verdicts(
            corrections__gt=0, **{"corrections__gte" if corrections == LAST_BIN else "corrections": corrections}
        )
    if "judge" in filters:
        yield verdicts(judge=filters["judge"])
    if "theme" in filters:
        yield verdicts(grouping__theme=filters["theme"])
    if "learning" in filters:
        yield [(SessionLearning.objects.filter(learning=filters["learning"]), "session__dated_at")]
    if "score" in filters:
        yield [(Score.objects.filter(is_among("name", [filters["score"]])), "turn__session__dated_at")]
    if filters.get("holdout"):
        marked = own.filter(is_among("source", scope.settings.holdout_sources))
        yield [(own.filter(holdout=True), "dated_at"), (marked, "dated_at")]
    if "state" in filters and (state := filters["state"]) not in (State.JUDGE_ERROR, State.NOT_SAMPLED):
        held = Session.objects.filter(hold_channel__isnull=False)
        found = {
            State.JUDGED: [own.filter(has_outcome=True)],
            State.INCOMPLETE: [held],
            State.ACTIVE: [held, own.filter(Ledger(scope.project.pk).recently_active)],
        }
        yield [(sessions, "dated_at") for sessions in found.get(state, [own.filter(UNHELD)])]

"""A filtered list of sessions, newest first, read a page at a time."""

import sys
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from django.db.models import Case, OuterRef, QuerySet, Subquery, When
from django.db.models.functions import Left

from apps.conversations.models import Message, Session
from apps.core.errors import NotFound
from apps.evaluation.outcomes.export import export_sessions
from apps.evaluation.sessions.filters import LARGEST_ID, Filters, Position, filtered, scope_of
from apps.evaluation.sessions.rarities import rare_dates
from apps.evaluation.sessions.totals import rolled_up_total
from apps.projects.models import Project
from apps.search.finding import Search

OPENING_LENGTH = 300
MOST_MATCHES_COUNTED = 10_000
DATES_PER_QUERY = 1_000


class SessionList:
    def __init__(self, project: Project, filters: Filters) -> None:
        self.scope, self._filters = scope_of(project, filters), filters
        self.search = Search(project.pk, filters["q"]) if "q" in filters else None
        self._sessions = filtered(self.scope, filters)

    def positions(self, limit: int, *, beyond: Position | None = None, older: bool = True) -> list[Position]:
        """Up to `limit` sessions on one side of a position, nearest first; with none, from that end of the list."""
        found: list[Position] = []
        for sessions in self._windows(beyond, older):
            ordered = sessions.order_by(*(("-dated_at", "-pk") if older else ("dated_at", "pk")))
            found += map(Position._make, ordered.values_list("dated_at", "pk")[: limit - len(found)])
            if len(found) == limit:
                break
        return found

    def pages(self, size: int) -> Iterator[list[Position]]:
        page = None
        while page := self.positions(size, beyond=page[-1] if page else None):
            yield page

    def count(self) -> int | None:
        """None for a search with more than `MOST_MATCHES_COUNTED` matches."""
        if not self.search:
            total = rolled_up_total(self.scope, self._filters)
            return sum(window.count() for window in self._windows(None, True)) if total is None else total
        found = len(self.positions(MOST_MATCHES_COUNTED + 1))
        return found if found <= MOST_MATCHES_COUNTED else None

    def export(self) -> Iterator[dict[str, Any]]:
        """As `turnlight export` gives them: oldest first."""
        for sessions in self._windows(None, older=False):
            yield from export_sessions(self.scope.project.pk, sessions)

    @cached_property
    def _rare_dates(self) -> list[float] | None:
        return rare_dates(self.scope, self._filters)

    def _windows(self, beyond: Position | None, older: bool) -> Iterator[QuerySet[Session]]:
        sessions: QuerySet[Session] = self._sessions
        start = -sys.float_info.max if self.scope.start is None else self.scope.start
        end = sys.float_info.max if self.scope.end is None else self.scope.end
        if beyond:
            date, pk = beyond
            if older:
                sessions, end = sessions.filter(dated_at__lte=date).exclude(dated_at=date, pk__gte=pk), min(end, date)
            else:
                sessions, start = (
                    sessions.filter(dated_at__gte=date).exclude(dated_at=date, pk__lte=pk),
                    max(start, date),
                )
        if self._rare_dates is not None:
            sessions = self.search.among(sessions) if self.search else sessions
            dates = [date for date in self._rare_dates if start <= date <= end][:: -1 if older else 1]
            for first in range(0, len(dates), DATES_PER_QUERY):
                yield sessions.filter(dated_at__in=dates[first : first + DATES_PER_QUERY])
        elif self.search:
            yield from self.search.windows(sessions, start=start, end=end, newest_first=older)
        else:
            yield sessions


def described(ids: list[int]) -> list[Session]:
    """The sessions in this order, each with its `outcome`, and the start of the user's first message as `opening`."""
    users_first = Case(When(role__iexact="user", then=0), default=1)
    first = Message.objects.filter(session=OuterRef("pk")).order_by(users_first, *Message.IN_ORDER).values("pk")[:1]
    sessions = Session.objects.select_related("outcome").annotate(first_message=Subquery(first)).in_bulk(ids)
    openings = Message.objects.filter(pk__in=[session.first_message for session in sessions.values()])
    texts = dict(openings.values_list("session_id", Left("content", OPENING_LENGTH)))
    for pk, session in sessions.items():
        session.opening = texts.get(pk, "")  # type: ignore[attr-defined]
    return [sessions[pk] for pk in ids if pk in sessions]


def get_session(project: Project, pk: int) -> Session:
    """As `described` gives it."""
    found = described([pk]) if pk <= LARGEST_ID else []
    if not found or found[0].project_id != project.pk:
        raise NotFound("There is no such session in this project.")
    return found[0]

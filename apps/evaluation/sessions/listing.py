"""A filtered list of sessions, newest first, read a page at a time."""

import sys
from collections.abc import Iterator
from typing import Any

from django.db.models import Case, OuterRef, QuerySet, Subquery, When
from django.db.models.functions import Left

from apps.conversations.models import Message, Session
from apps.core.errors import NotFound
from apps.evaluation.outcomes.export import export_sessions
from apps.evaluation.sessions.filters import LARGEST_ID, Filters, Position, filtered, scope_of
from apps.projects.models import Project
from apps.search.finding import Search

OPENING_LENGTH = 300
MOST_MATCHES_COUNTED = 10_000


class SessionList:
    def __init__(self, project: Project, filters: Filters) -> None:
        self.scope = scope_of(project, filters)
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
            return self._sessions.count()
        found = len(self.positions(MOST_MATCHES_COUNTED + 1))
        return found if found <= MOST_MATCHES_COUNTED else None

    def export(self) -> Iterator[dict[str, Any]]:
        """As `turnlight export` gives them: oldest first."""
        for sessions in self._windows(None, older=False):
            yield from export_sessions(self.scope.project.pk, sessions)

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
        if self.search:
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

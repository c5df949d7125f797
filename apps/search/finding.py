"""Narrows a list of sessions to those that contain some words."""

import math
from collections.abc import Iterator
from functools import cached_property

from django.db.models import OuterRef, Q, QuerySet, Subquery

from apps.conversations.models import Session
from apps.core import bulk
from apps.core.times import DAY, day_of
from apps.search import index
from apps.search.indexing import terms_of
from apps.search.models import Change, Entry
from apps.search.terms import has_all, query_terms

MAX_QUERY_LENGTH = 200

FRESH_CHANGES = 300
FRESH_MESSAGES = 5_000
"""Sessions that are not indexed yet are read on the spot, up to these amounts."""

MOST_CANDIDATES = 500
"""With more matches than this in a day, reading its sessions in order fills a page sooner than sorting them would."""

TERMS_LOOKED_UP = 4
WIDEST_WINDOW = 64


class Search:
    def __init__(self, project_id: int, query: str) -> None:
        self.project_id = project_id
        self.terms = query_terms(query)

    @property
    def is_behind(self) -> bool:
        """Some new or changed sessions cannot be found yet."""
        return self._fresh[1]

    def among(self, sessions: QuerySet[Session]) -> QuerySet[Session]:
        """The matches, found by reading the terms of every one of `sessions`."""
        entry = Entry.objects.filter(*(Q(terms__contains=f" {term}") for term in self.terms), pk=OuterRef("pk"))
        matching = sessions.filter(Q(revision=Subquery(entry.values("revision")[:1])) | Q(pk__in=self._fresh[0]))
        return matching if self.terms else sessions.none()

    def windows(
        self, sessions: QuerySet[Session], *, start: float, end: float, newest_first: bool
    ) -> Iterator[QuerySet[Session]]:
        """The matches among `sessions`, whose dates are from `start` to `end`, as one queryset for each run of days."""
        if not self.terms:
            return
        unshelved = Entry.objects.filter(shelf="").values_list("pk", "dated_at")
        outside_index = [*self._fresh[0].items(), *unshelved]
        matching, width = self.among(sessions), 1
        while (day := self._first_day(start, end, newest_first)) is not None:
            while True:
                days = range(day - width + 1, day + 1) if newest_first else range(day, day + width)
                found = index.look_up(self.project_id, days, self.terms[:TERMS_LOOKED_UP], limit=MOST_CANDIDATES)
                if len(found) < MOST_CANDIDATES or width == 1:
                    break
                width //= 4
            since, until = days.start * DAY, days.stop * DAY
            if len(found) == MOST_CANDIDATES:
                yield matching.filter(dated_at__gte=since, dated_at__lt=until)
            else:
                if len(found) < MOST_CANDIDATES / 4:
                    width = min(WIDEST_WINDOW, width * 4)
                if found := found + [(pk, date) for pk, date in outside_index if since <= date < until]:
                    ids, dates = zip(*found, strict=True)
                    # With the dates given too, it is quick whichever index the planner picks.
                    yield matching.filter(pk__in=ids, dated_at__in=dates)
            start, end = (start, math.nextafter(since, -math.inf)) if newest_first else (until, end)

    def _first_day(self, start: float, end: float, newest_first: bool) -> int | None:
        dated = Session.objects.filter(project_id=self.project_id, dated_at__range=(start, end))
        date = dated.order_by("-dated_at" if newest_first else "dated_at").values_list("dated_at", flat=True).first()
        return None if date is None else day_of(date)

    @cached_property
    def _fresh(self) -> tuple[dict[int, float], bool]:
        """The dates of the unindexed sessions that match, by id, and whether some were left unread."""
        changes = Change.objects.filter(project_id=self.project_id).order_by("-pk")
        changed = list(changes.values_list("session_id", flat=True)[: FRESH_CHANGES + 1])
        rows = bulk.lookup(Session, ("id", "dated_at", "message_count"), by=("id",), keys={(id,) for id in changed})
        dates, size = {}, 0
        for id, date, message_count in sorted(rows, key=lambda row: row[2]):
            if (size := size + message_count) <= FRESH_MESSAGES:
                dates[id] = date
        matches = {id: dates[id] for id, terms in terms_of(dates).items() if has_all(terms, self.terms)}
        return matches, len(changed) > FRESH_CHANGES or size > FRESH_MESSAGES

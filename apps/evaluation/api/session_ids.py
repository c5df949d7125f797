"""The overview's lists of ids: the only part of it that grows with the number of sessions."""

from collections import defaultdict
from functools import cached_property
from itertools import starmap
from operator import itemgetter
from typing import Any

from msgspec import Struct

from apps.conversations.models import SessionLearning
from apps.evaluation.figures.scope import Scope

_COLUMNS = ("pk", "source", "holdout", "user_id", "session_id")


class _Identity(Struct, gc=False):
    user_id: str
    session_id: str


class SessionIds:
    def __init__(self, scope: Scope, rules: set[int], *, wanted: bool) -> None:
        self._sessions = scope.find().filter(has_outcome=True).order_by()
        self._rules = rules
        if not wanted:
            self._sessions, self._rules = self._sessions.none(), set()

    @cached_property
    def _groups(self) -> dict[tuple[str, bool], dict[int, tuple[str, str]]]:
        """User and session id by primary key, for each source and arm."""
        groups: defaultdict[tuple[str, bool], dict[int, tuple[str, str]]] = defaultdict(dict)
        for pk, source, holdout, user_id, session_id in self._sessions.values_list(*_COLUMNS):
            groups[source, holdout][pk] = (user_id, session_id)
        return groups

    @cached_property
    def _users_of(self) -> dict[int, set[int]]:
        found = defaultdict(set)
        if groups := self._groups.values():
            span = (min(map(min, groups)), max(map(max, groups)))
            uses = SessionLearning.objects.filter(learning__in=self._rules, session__pk__range=span)
            for rule, session in uses.values_list("learning_id", "session_id"):
                found[rule].add(session)
        return found

    def of_source(self, source: str) -> dict[str, Any]:
        pairs = [pair for arm in (False, True) for pair in self._groups.get((source, arm), {}).values()]
        # Two sorts of plain text are faster than one of pairs.
        pairs.sort(key=itemgetter(1))
        session_ids = list(dict.fromkeys(map(itemgetter(1), pairs)))
        pairs.sort(key=itemgetter(0))
        return {
            "source": source,
            "session_ids": session_ids,
            "sessions": list(starmap(_Identity, pairs)),
        }

    def within(self, scope: Scope) -> list[str]:
        return sorted({session_id for group in self._regular(scope) for _, session_id in group.values()})

    def using(self, rule: int, scope: Scope) -> list[str]:
        users = self._users_of.get(rule, set())
        return sorted(group[pk][1] for group in self._regular(scope) for pk in group.keys() & users)

    def _regular(self, scope: Scope) -> list[dict[int, tuple[str, str]]]:
        return [
            group
            for (source, arm), group in self._groups.items()
            if (scope.sources is None or source in scope.sources) and not scope.is_holdout(source, arm)
        ]

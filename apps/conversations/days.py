import time
from collections.abc import Iterable

from django.db import connection
from django.db.models import QuerySet

from apps.conversations.models import DirtyDay, Session
from apps.core.times import day_of

_TABLE = DirtyDay._meta.db_table
_MARK = f"""
    INSERT INTO {_TABLE} (project_id, day, has_outcome, version, marked_at) VALUES (%s, %s, %s, 1, %s)
    ON CONFLICT (project_id, day, has_outcome)
    DO UPDATE SET version = {_TABLE}.version + 1, marked_at = excluded.marked_at
"""


def mark_days_dirty(project_id: int, times: Iterable[float]) -> None:
    """Call under the project's lock, in the transaction that changes the sessions with these values of `dated_at`."""
    mark_parts_dirty(project_id, ((at, has_outcome) for at in times for has_outcome in (False, True)))


def mark_sessions_dirty(project_id: int, sessions: QuerySet[Session]) -> None:
    mark_parts_dirty(project_id, sessions.values_list("dated_at", "has_outcome").iterator())


def mark_parts_dirty(project_id: int, sessions: Iterable[tuple[float, bool]]) -> None:
    """From `dated_at` and `has_outcome`. Sessions with an outcome cost the most to count, and change the least."""
    now = time.time()
    if rows := [(project_id, *part, now) for part in {(day_of(at), bool(has)) for at, has in sessions}]:
        with connection.cursor() as cursor:
            cursor.executemany(_MARK, rows)

import time
from collections.abc import Iterable

from django.db import connection

from apps.conversations.models import DirtyDay
from apps.core.times import day_of

_TABLE = DirtyDay._meta.db_table
_MARK = f"""
    INSERT INTO {_TABLE} (project_id, day, version, marked_at) VALUES (%s, %s, 1, %s)
    ON CONFLICT (project_id, day) DO UPDATE SET version = {_TABLE}.version + 1, marked_at = excluded.marked_at
"""


def mark_days_dirty(project_id: int, times: Iterable[float]) -> None:
    """Call under the project's lock, in the transaction that changes the sessions with these values of `dated_at`."""
    now = time.time()
    if rows := [(project_id, day, now) for day in set(map(day_of, times))]:
        with connection.cursor() as cursor:
            cursor.executemany(_MARK, rows)

from collections.abc import Iterable

from apps.conversations.models import DirtyDay
from apps.core import bulk
from apps.core.times import day_of


def mark_days_dirty(project_id: int, times: Iterable[float]) -> None:
    """Call under the project's lock, in the transaction that changes the sessions dated at these times."""
    columns = ("project_id", "day")
    days = {(project_id, day_of(moment)) for moment in times}
    bulk.insert(DirtyDay, columns, days.difference(bulk.lookup(DirtyDay, columns, by=columns, keys=days)))

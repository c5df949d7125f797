"""Makes the index forget deleted sessions. FTS5 keeps a deleted entry's terms until its segments are merged."""

from django.db import connection

from apps.search.models import Indexer

PAGES_PER_STEP = 1_000
"""Of about 4 kB."""


def call_off_indexing() -> None:
    """Call first in a transaction that deletes sessions, so that no terms read earlier are stored after it."""
    Indexer.objects.update(lease_token=0, lease_until=0)


def start_purge() -> bool:
    """One step, in a transaction. True once the purge has begun; `continue_purge` then finishes it."""
    if connection.vendor != "sqlite":
        return True
    with connection.cursor() as cursor:
        # A merge drops terms only when it writes the top level, which the segments of a small index may never reach.
        if not cursor.execute("SELECT 1 FROM search_index_data LIMIT 1 OFFSET %s", [PAGES_PER_STEP]).fetchone():
            cursor.execute("INSERT INTO search_index (search_index) VALUES ('delete-all')")
            cursor.execute(
                """INSERT INTO search_index (rowid, terms)
                SELECT session_id, replace(terms, ' ', ' ' || shelf) FROM search_entry WHERE shelf <> ''"""
            )
            return True
    # A merge that is already under way would leave out the newer segments.
    if _merge(PAGES_PER_STEP):
        return False
    _merge(-PAGES_PER_STEP)
    return True


def continue_purge() -> bool:
    """One step, in a transaction. True when none is left."""
    return connection.vendor != "sqlite" or not _merge(PAGES_PER_STEP)


def _merge(pages: int) -> bool:
    """Whether there was anything to merge. A negative number starts a merge of all segments."""
    before = connection.connection.total_changes
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO search_index (search_index, rank) VALUES ('merge', %s)", [pages])
    return bool(connection.connection.total_changes - before >= 2)

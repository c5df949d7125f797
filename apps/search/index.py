"""The inverted index: FTS5 on SQLite, GIN on PostgreSQL.

Every term is filed under its session's project and day, so a search reads the newest days and stops when its page is
full, however common the word is.
"""

from collections.abc import Iterable, Sequence

from django.db import connection

_LARGEST_VECTOR = 1_000_000  # PostgreSQL refuses a tsvector of more than 1 MiB.

_SQLITE = """
    SELECT e.session_id, e.dated_at FROM search_index(%s) i CROSS JOIN search_entry e ON e.session_id = i.rowid LIMIT %s
"""
_POSTGRESQL = "SELECT * FROM search_look_up(%s::tsquery, %s)"


def shelf_of(project_id: int, day: int) -> str:
    return f"{project_id}d{day}_"


def fits(shelf: str, terms: str) -> bool:
    return len(terms.encode()) + terms.count(" ") * len(shelf) < _LARGEST_VECTOR


def look_up(project_id: int, days: Iterable[int], terms: Sequence[str], *, limit: int) -> list[tuple[int, float]]:
    """The id and date of up to `limit` sessions of these days that had all the terms when they were indexed."""
    # A term holds no quote or backslash, so quoting it is enough to keep it from being read as syntax.
    query, prefix, both, either = (
        (_SQLITE, '"{}{}"*', " AND ", " OR ")
        if connection.vendor == "sqlite"
        else (_POSTGRESQL, "'{}{}':*", " & ", " | ")
    )
    shelves = (shelf_of(project_id, day) for day in days)
    expression = either.join(f"({both.join(prefix.format(shelf, term) for term in terms)})" for shelf in shelves)
    with connection.cursor() as cursor:
        cursor.execute(query, [expression, limit])
        return cursor.fetchall()


def settle() -> None:
    """Call after writing entries. GIN keeps new ones in a list that every search would have to read through."""
    if connection.vendor != "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("SELECT gin_clean_pending_list('search_index')")

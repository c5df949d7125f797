"""A row that is too large for any reply costs only itself."""

from collections.abc import Callable
from dataclasses import replace

from apps.connections.providers.base import Page, PageTooLarge, Query
from apps.connections.providers.records import Record, unreadable_record


def past_large_rows(read: Callable[[Query], Page], query: Query) -> Page:
    """The cursor that leads on from a row is in that row's reply, so the row is asked for again without its content."""
    try:
        return read(query)
    except PageTooLarge as error:
        if query.limit > 1:
            raise
        page = read(replace(query, ids_only=True))
        places = (f"span {record['span_id']} of trace {record['root_span_id']}" for record in page.records)
        return Page([passed_over(error, place) for place in places], page.cursor)


def passed_over(error: PageTooLarge, place: str) -> Record:
    return unreadable_record(reason=f"{error.message} That was {place}, which was passed over.", text=place)

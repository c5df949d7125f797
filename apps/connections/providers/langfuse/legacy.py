"""The v1 API of self-hosted Langfuse 3, where user, session and tags sit on a trace apart from its observations.

These servers have no rate limit, so a page may cost more than one request.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from apps.connections.providers.api import Api, NoSuchRoute
from apps.connections.providers.base import Page, PageTooLarge, Query
from apps.connections.providers.langfuse.rows import to_record, trace_to_record, with_trace
from apps.connections.providers.large_rows import passed_over
from apps.connections.providers.paging import Position
from apps.connections.providers.records import Record
from apps.connections.providers.values import as_id, as_list, as_number, as_object, as_seconds
from apps.core.times import to_iso

MAX_LIMIT = 100

_TRACES = "/api/public/traces"
_TRACES_PER_PAGE = 20


def read_window(api: Api, query: Query) -> Page:
    """The window's observations, and then its traces that have none."""
    position = Position.at(query.cursor, "v1")
    try:
        return (_read_bare_traces if position.part else _read_observations)(api, query, position)
    except PageTooLarge as error:
        if query.limit > 1:
            raise
        # This API cannot leave out a row's content, so the row cannot be named.
        return Page([passed_over(error, "a single observation or trace")], position.at_offset(position.offset + 1))


def _read_observations(api: Api, query: Query, position: Position) -> Page:
    window = {"fromStartTime": to_iso(query.start), "toStartTime": to_iso(query.end)}
    rows, cursor = read_numbered(api, "/api/public/observations", window, position, query.limit)
    traces = _traces_of_roots(api, rows, query.limit)
    records = [_with_trace(row, traces.get(as_id(as_object(row).get("traceId")), {})) for row in rows]
    return Page(records, cursor or position.next_part())


def _read_bare_traces(api: Api, query: Query, position: Position) -> Page:
    rows, cursor = read_numbered(api, _TRACES, _trace_window(query.start, query.end), position, query.limit)
    records = []
    for row in rows:
        trace = as_object(row)
        if "observations" not in trace and (id := as_id(trace.get("id"))):
            records += _whole_trace(api, id)
        elif not trace.get("observations"):
            records.append(trace_to_record(row, parsed=True))
    return Page(records, cursor)


def read_traces(api: Api, query: Query, trace_ids: Sequence[str]) -> Page:
    position = Position.at(query.cursor, "v1")
    end = position.offset + min(query.limit, _TRACES_PER_PAGE)
    records = [record for id in trace_ids[position.offset : end] for record in _whole_trace(api, id)]
    if not records:
        # A trace that is gone and an API that is gone both answer 404. Only the second fails here too.
        api.get(_TRACES, {**_trace_window(query.end - 1, query.end), "limit": 1}, rows="data")
    return Page(records, position.at_offset(end) if end < len(trace_ids) else None)


def read_numbered(
    api: Api, path: str, params: dict[str, str], position: Position, limit: int
) -> tuple[list[Any], str | None]:
    """The cursor counts rows, not pages, so that a change of page size repeats rows and never skips any."""
    limit = min(limit, MAX_LIMIT)
    page = position.offset // limit + 1
    body, rows, _ = api.get(path, {**params, "page": page, "limit": limit}, rows="data")
    pages = as_number(as_object(body.get("meta")).get("totalPages"))
    more = bool(rows) if pages is None else page < pages
    return rows, position.at_offset(page * limit) if more else None


def _traces_of_roots(api: Api, rows: list[Any], limit: int) -> dict[str, dict[str, Any]]:
    roots = [row for row in map(as_object, rows) if as_id(row.get("traceId")) and not row.get("parentObservationId")]
    traces = {}
    # A trace nearly always starts with its root, so one listing finds most of them.
    if starts := [start for row in roots if (start := as_seconds(row.get("startTime")))]:
        window = _trace_window(min(starts) - 0.01, max(starts) + 0.01)
        with suppress(PageTooLarge):
            listed, _ = read_numbered(api, _TRACES, window, Position(), limit)
            traces = {as_id(trace.get("id")): trace for trace in map(as_object, listed)}
    for id in {as_id(row["traceId"]) for row in roots} - traces.keys():
        # Without its trace a root lacks its user and session, and is held for that.
        with suppress(PageTooLarge):
            traces[id] = _get_trace(api, id)
    return traces


def _whole_trace(api: Api, id: str) -> list[Record]:
    try:
        trace = _get_trace(api, id)
    except PageTooLarge as error:
        return [passed_over(error, f"the whole of trace {id}")]
    if observations := as_list(trace.get("observations")):
        return [_with_trace(row, trace) for row in observations]
    return [trace_to_record(trace, parsed=True)] if trace else []


def _get_trace(api: Api, id: str) -> dict[str, Any]:
    try:
        return api.get(f"{_TRACES}/{quote(id, safe='').replace('.', '%2E')}", rows="observations").body
    except NoSuchRoute:
        return {}


def _with_trace(row: Any, trace: dict[str, Any]) -> Record:
    return to_record(with_trace(row, trace), parsed=True)


def _trace_window(start: float, end: float) -> dict[str, str]:
    return {"fromTimestamp": to_iso(start), "toTimestamp": to_iso(end), "orderBy": "timestamp.asc"}

"""Reads Braintrust's project logs with BTQL, sent as a tree so that nothing needs escaping."""

import time
from collections.abc import Sequence
from math import ceil, floor
from typing import Any
from urllib.parse import urlencode

import httpx2

from apps.connections.providers.api import Api, external_project, header_text, project_not_found, server_url
from apps.connections.providers.base import (
    MAX_PROJECTS,
    Credentials,
    Discovery,
    ExternalProject,
    Page,
    ProviderError,
    ProviderRefused,
    Query,
)
from apps.connections.providers.braintrust.rows import to_record
from apps.connections.providers.filters import is_portable
from apps.connections.providers.large_rows import past_large_rows
from apps.connections.providers.paging import Position
from apps.connections.providers.records import TrafficFilter
from apps.connections.providers.values import as_object
from apps.core.times import DAY, MINUTE, to_iso

Node = dict[str, Any]

_MAX_LIMIT = 1000
_PROJECTS_PER_PAGE = 100
_IDS = ("id", "span_id", "root_span_id", "_pagination_key", "_xact_id")


class Braintrust:
    label = "Braintrust"
    regions = {"us": "https://api.braintrust.dev", "eu": "https://api-eu.braintrust.dev"}
    page_size = _MAX_LIMIT
    change_overlap = 2 * MINUTE
    tracks_changes = True

    def __init__(self, credentials: Credentials, http: httpx2.Client, api_version: str = "") -> None:
        self.api_version = api_version or "btql"
        self._api = Api(
            http,
            label=self.label,
            base_url=server_url(credentials.base_url, "/v1", "/btql"),
            cloud_domain="braintrust.dev",
            headers={"Authorization": f"Bearer {header_text(credentials.api_key, 'API key')}"},
            explain=_explain,
        )
        self.requests_per_minute = 20 if self._api.is_cloud else None

    def list_projects(self) -> Discovery:
        projects: list[ExternalProject] = []
        for _ in range(MAX_PROJECTS // _PROJECTS_PER_PAGE + 1):
            params = {"limit": _PROJECTS_PER_PAGE, "starting_after": projects[-1].id if projects else None}
            rows = self._api.get("/v1/project", params, rows="objects").rows
            if not rows:
                return Discovery(projects[:MAX_PROJECTS], truncated=len(projects) > MAX_PROJECTS)
            projects += filter(None, (external_project(row, as_object(row).get("org_id")) for row in rows))
        return Discovery(projects[:MAX_PROJECTS], truncated=True)

    def check_project(self, project_id: str) -> None:
        now = time.time()
        self.read_window(Query(project_id, now - DAY, now, limit=1))

    def pushed_filters(self, filters: Sequence[TrafficFilter]) -> list[TrafficFilter]:
        return [filter for filter in filters if filter["path"] != "tags" and is_portable(filter)]

    def read_window(self, query: Query) -> Page:
        window = _between("created", to_iso(query.start), to_iso(query.end))
        # A sort on `created` would return no cursor, and the first page would look like the whole window.
        return self._read(query, window + self._traffic(query), "_pagination_key", "desc")

    def read_changes(self, query: Query) -> Page:
        window = _between("_xact_id", _transaction_at(floor(query.start)), _transaction_at(ceil(query.end)))
        return self._read(query, window + self._traffic(query), "_xact_id", "asc")

    def read_traces(self, query: Query, trace_ids: Sequence[str]) -> Page:
        if not trace_ids:
            return Page([], None)
        # The ids bound the scan well enough, and a trace that is a whole conversation can outlast any window.
        return self._read(query, [_compare("in", "root_span_id", list(trace_ids))], "_pagination_key", "desc")

    def read_scores(self, query: Query) -> Page:
        return Page([], None)

    def trace_url(self, project: ExternalProject, trace_id: str, record_id: str | None = None) -> str | None:
        if not (self._api.is_cloud and record_id):
            return None
        params = urlencode({"object_type": "project_logs", "object_id": project.id, "id": record_id})
        return f"https://www.braintrust.dev/app/object?{params}"

    def _traffic(self, query: Query) -> list[Node]:
        conditions = [
            {"op": "isnotnull", "expr": _ident(filter["path"])}
            if filter["op"] == "exists"
            else _compare("in", filter["path"], filter["values"])
            for filter in self.pushed_filters(query.filters)
        ]
        if not conditions:
            return []
        # Scorer spans carry the scores of the turns that pass, without passing themselves.
        return [_join("or", [_join("and", conditions), _compare("eq", "span_attributes.purpose", "scorer")])]

    def _read(self, query: Query, conditions: list[Node], sort: str, direction: str) -> Page:
        return past_large_rows(lambda query: self._read_page(query, conditions, sort, direction), query)

    def _read_page(self, query: Query, conditions: list[Node], sort: str, direction: str) -> Page:
        position = Position.at(query.cursor)
        source = {"op": "function", "name": _ident("project_logs"), "args": [_literal(query.project_id)]}
        tree = {
            "select": [{"alias": name, "expr": _ident(name)} for name in _IDS] if query.ids_only else [{"op": "star"}],
            "from": {**source, "shape": "spans"},
            "filter": _join("and", conditions),
            "sort": [{"expr": _ident(sort), "dir": direction}],
            "limit": min(query.limit, _MAX_LIMIT),
            "cursor": position.token,
        }
        body, rows, headers = self._api.post("/btql", {"fmt": "json", "query": tree}, rows="data", may_overflow=True)
        token = body.get("cursor") or headers.get("x-bt-cursor") or headers.get("x-amz-meta-bt_cursor")
        return Page([to_record(row) for row in rows], position.after_token(token))


def _explain(response: httpx2.Response, content: bytes) -> ProviderError | None:
    if response.status_code == 421:
        return ProviderRefused(
            "This Braintrust organization keeps its logs in another region. Choose the other region, or enter the "
            "API URL from its data plane settings as the base URL.",
            code="provider_wrong_region",
        )
    if response.status_code == 403 and response.url.path.endswith("/btql"):
        return project_not_found(Braintrust.label)
    return None


def _transaction_at(seconds: int) -> str:
    return str(0x0DE1 << 48 | seconds << 16)


def _ident(path: str) -> Node:
    return {"op": "ident", "name": path.split(".")}


def _literal(value: Any) -> Node:
    return {"op": "literal", "value": value}


def _compare(op: str, path: str, value: Any) -> Node:
    return {"op": op, "left": _ident(path), "right": _literal(value)}


def _between(path: str, start: str, end: str) -> list[Node]:
    return [_compare("ge", path, start), _compare("lt", path, end)]


def _join(op: str, children: list[Node]) -> Node:
    return {"op": op, "children": children} if len(children) > 1 else children[0]

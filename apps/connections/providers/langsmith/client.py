"""Reads LangSmith's runs and feedback. It calls a project a session, and a workspace a tenant."""

import re
import time
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import httpx2

from apps.connections.providers.api import (
    Api,
    NoSuchRoute,
    external_project,
    header_text,
    project_not_found,
    server_url,
)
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
from apps.connections.providers.filters import is_portable
from apps.connections.providers.langsmith.rows import FILLED_KEYS, feedback_to_record, to_record
from apps.connections.providers.large_rows import past_large_rows
from apps.connections.providers.paging import Position
from apps.connections.providers.records import TrafficFilter
from apps.connections.providers.values import as_object, as_text
from apps.core import jsontext
from apps.core.times import DAY, MINUTE, to_iso

_MAX_LIMIT = 1000
_MAX_V1_LIMIT = 100
_WIDEST_WINDOW = 400 * DAY
_FIRST_WITH_V2 = (0, 16)
_FIELDS = (
    *("id", "trace_id", "name", "run_type", "status", "start_time", "end_time"),
    *("inputs", "outputs", "error", "extra", "tags", "feedback_stats"),
)
_V1_FIELDS = [*_FIELDS, "parent_run_id", "inputs_s3_urls", "outputs_s3_urls"]
_V2_FIELDS = [field.upper() for field in (*_FIELDS, "parent_run_ids", "metadata", "thread_id")]
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class LangSmith:
    label = "LangSmith"
    regions = {"us": "https://api.smith.langchain.com", "eu": "https://eu.api.smith.langchain.com"}
    change_overlap = 15 * MINUTE
    tracks_changes = False

    def __init__(self, credentials: Credentials, http: httpx2.Client, api_version: str = "") -> None:
        self.api_version = api_version
        headers = {"X-API-Key": header_text(credentials.api_key, "API key")}
        if credentials.workspace_id:
            headers["X-Tenant-Id"] = header_text(credentials.workspace_id, "workspace ID")
        self._api = Api(
            http,
            label=self.label,
            base_url=server_url(credentials.base_url, "/api/v1", "/api/v2", "/api"),
            cloud_domain="smith.langchain.com",
            headers=headers,
            explain=_explain,
        )
        self.requests_per_minute = 60 if self._api.is_cloud else None

    @property
    def page_size(self) -> int:
        return _MAX_V1_LIMIT if self.api_version == "v1" else 500

    def list_projects(self) -> Discovery:
        rows: list[Any] = []
        while len(rows) <= MAX_PROJECTS:
            params = {"reference_free": True, "limit": _MAX_V1_LIMIT, "offset": len(rows)}
            rows += (page := self._api.get("/api/v1/sessions", params, rows="").rows)
            if len(page) < _MAX_V1_LIMIT:
                break
        projects = (external_project(row, as_object(row).get("tenant_id")) for row in rows[:MAX_PROJECTS])
        return Discovery(list(filter(None, projects)), truncated=len(rows) > MAX_PROJECTS)

    def check_project(self, project_id: str) -> None:
        if not _UUID.fullmatch(project_id):
            raise project_not_found(self.label)
        now = time.time()
        if self.read_window(Query(project_id, now - DAY, now, limit=1)).records:
            return
        # No rows may mean a quiet project, or one in another workspace.
        try:
            self._api.get(f"/api/v1/sessions/{project_id}")
        except NoSuchRoute:
            raise project_not_found(self.label) from None

    def pushed_filters(self, filters: Sequence[TrafficFilter]) -> list[TrafficFilter]:
        return [filter for filter in filters if is_portable(filter) and _condition(filter)]

    def read_window(self, query: Query) -> Page:
        return self._read(query, [_condition(filter) for filter in self.pushed_filters(query.filters)])

    read_changes = read_window

    def read_traces(self, query: Query, trace_ids: Sequence[str]) -> Page:
        # One id that is no UUID would fail the whole query, and cannot name a trace.
        ids = [id for id in trace_ids if _UUID.fullmatch(id)]
        return self._read(query, [_call("in", "trace_id", ids)]) if ids else Page([], None)

    def read_scores(self, query: Query) -> Page:
        position, limit = Position.at(query.cursor), min(query.limit, _MAX_V1_LIMIT)
        params = {
            "session": query.project_id,
            "min_created_at": to_iso(query.start),
            "max_created_at": to_iso(query.end),
            "has_score": True,
            "limit": limit,
            "offset": position.offset,
        }
        rows = self._api.get("/api/v1/feedback", params, rows="").rows
        cursor = position.at_offset(position.offset + len(rows)) if len(rows) >= limit else None
        return Page(list(filter(None, map(feedback_to_record, rows))), cursor)

    def trace_url(self, project: ExternalProject, trace_id: str, record_id: str | None = None) -> str | None:
        site = self._api.base_url
        if self._api.is_cloud:
            site = "https://" + urlsplit(site).netloc.replace("api.", "", 1)
        workspace, project_id, run = (quote(id, safe="") for id in (project.workspace_id, project.id, trace_id))
        return f"{site}/o/{workspace}/projects/p/{project_id}/r/{run}"

    def _read(self, query: Query, conditions: list[str]) -> Page:
        version = self.api_version or "v2"
        for _ in range(2):
            try:
                page = past_large_rows(partial(self._read_v1 if version == "v1" else self._read_v2, conditions), query)
            except NoSuchRoute:
                # A 404 means a missing project as well as a missing API. The server's version tells which.
                tried, version = version, self._served_version()
                if version == tried:
                    break
            else:
                self.api_version = version
                return page
        raise project_not_found(self.label)

    def _served_version(self) -> str:
        release = re.match(r"v?(\d{1,9})\.(\d{1,9})", as_text(self._api.get("/api/v1/info").body.get("version")))
        recent = release and (int(release[1]), int(release[2])) >= _FIRST_WITH_V2
        return "v2" if recent or self._api.is_cloud else "v1"

    def _read_v2(self, conditions: list[str], query: Query) -> Page:
        position = Position.at(query.cursor, "v2")
        end = query.end - position.part * _WIDEST_WINDOW
        start = max(query.start, end - _WIDEST_WINDOW)
        request = {
            "project_ids": [query.project_id],
            "min_start_time": to_iso(start),
            "max_start_time": to_iso(end),
            "selects": ["ID", "TRACE_ID"] if query.ids_only else _V2_FIELDS,
            "page_size": min(query.limit, _MAX_LIMIT),
            **_optional(conditions, position),
        }
        body, rows, _ = self._api.post("/api/v2/runs/query", request, rows="items")
        cursor = position.after_token(body.get("next_cursor"))
        return Page([to_record(row) for row in rows], cursor or (position.next_part() if start > query.start else None))

    def _read_v1(self, conditions: list[str], query: Query) -> Page:
        position = Position.at(query.cursor, "v1")
        request = {
            "session": [query.project_id],
            "start_time": to_iso(query.start),
            "select": ["id", "trace_id"] if query.ids_only else _V1_FIELDS,
            "order": "desc",
            "limit": min(query.limit, _MAX_V1_LIMIT),
            # `end_time` would bound when a run ended, not when it began.
            **_optional([_call("lt", "start_time", to_iso(query.end)), *conditions], position),
        }
        body, rows, _ = self._api.post("/api/v1/runs/query", request, rows="runs")
        return Page([to_record(row) for row in rows], position.after_token(as_object(body.get("cursors")).get("next")))


def _explain(response: httpx2.Response, content: bytes) -> ProviderError | None:
    if response.status_code == 403 and b"org_scoped_key_requires_workspace" in content:
        return ProviderRefused(
            "This LangSmith key spans several workspaces. Enter the workspace ID, from the workspace's settings.",
            code="provider_workspace_required",
        )
    return None


def _optional(conditions: list[str], position: Position) -> dict[str, str]:
    fields = {"filter": conditions and _join("and", conditions), "cursor": position.token}
    return {name: value for name, value in fields.items() if isinstance(value, str)}


def _condition(filter: TrafficFilter) -> str:
    """Empty for a filter that LangSmith cannot be trusted with."""
    field, _, key = filter["path"].partition(".")
    exists = filter["op"] == "exists"
    if field != "metadata":
        function, column = ("has", "tags") if field == "tags" else ("eq", "name")
        return "" if exists else _join("or", [_call(function, column, value) for value in filter["values"]])
    if key in FILLED_KEYS or not (exists or len(filter["values"]) == 1):
        return ""
    has_key = _call("eq", "metadata_key", key)
    return has_key if exists else _join("and", [has_key, _call("eq", "metadata_value", filter["values"][0])])


def _call(function: str, column: str, value: Any) -> str:
    return f"{function}({column}, {jsontext.encode(value).decode()})"


def _join(function: str, conditions: list[str]) -> str:
    return f"{function}({', '.join(conditions)})" if len(conditions) > 1 else conditions[0]

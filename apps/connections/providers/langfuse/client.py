"""Reads Langfuse's observations and scores."""

import time
from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import quote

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
    Credentials,
    Discovery,
    ExternalProject,
    Page,
    ProviderError,
    ProviderOverloaded,
    ProviderRefused,
    Query,
)
from apps.connections.providers.filters import is_portable
from apps.connections.providers.langfuse import legacy
from apps.connections.providers.langfuse.rows import FILLED_KEYS, score_to_record, to_record
from apps.connections.providers.large_rows import past_large_rows
from apps.connections.providers.paging import Position
from apps.connections.providers.records import TrafficFilter
from apps.connections.providers.values import as_object
from apps.core import jsontext
from apps.core.times import DAY, MINUTE, to_iso

_MAX_LIMIT = 1000
_MAX_SCORES = 100
_FIELDS = "core,basic,time,io,metadata,trace_context"
# Conditions travel in the URL, and proxies refuse request lines of more than about 8 KB.
_CONDITION_BYTES = 5000


class Langfuse:
    label = "Langfuse"
    regions = {
        "us": "https://us.cloud.langfuse.com",
        "eu": "https://cloud.langfuse.com",
        "jp": "https://jp.cloud.langfuse.com",
        "hipaa-us": "https://hipaa.cloud.langfuse.com",
    }
    change_overlap = 15 * MINUTE
    tracks_changes = False

    def __init__(self, credentials: Credentials, http: httpx2.Client, api_version: str = "") -> None:
        self.api_version = api_version
        pair = f"{header_text(credentials.public_key, 'public key')}:{header_text(credentials.api_key, 'secret key')}"
        if pair.startswith("sk-lf-"):
            message = "The public key starts with pk-lf- and the secret key with sk-lf-. They seem to be swapped."
            raise ProviderRefused(message, code="provider_keys_swapped")
        self._api = Api(
            http,
            label=self.label,
            base_url=server_url(credentials.base_url, "/api/public/otel", "/api/public", "/api"),
            cloud_domain="cloud.langfuse.com",
            headers={"Authorization": f"Basic {b64encode(pair.encode()).decode()}"},
            explain=_explain,
        )
        self.requests_per_minute = 30 if self._api.is_cloud else None

    @property
    def page_size(self) -> int:
        if self.api_version == "v1":
            return legacy.MAX_LIMIT
        return 200 if self._api.is_cloud else _MAX_LIMIT  # Cloud caps a reply at 5 MB.

    def list_projects(self) -> Discovery:
        rows = map(as_object, self._api.get("/api/public/projects", rows="data").rows)
        projects = (external_project(row, as_object(row.get("organization")).get("id")) for row in rows)
        return Discovery(list(filter(None, projects)))

    def check_project(self, project_id: str) -> None:
        # No read names a project: a key of another one would quietly return that project's traces.
        if all(project.id != project_id for project in self.list_projects().projects):
            raise project_not_found(self.label)
        now = time.time()
        self.read_window(Query(project_id, now - DAY, now, limit=1))

    def pushed_filters(self, filters: Sequence[TrafficFilter]) -> list[TrafficFilter]:
        if self.api_version == "v1":
            return []
        pushable = [filter for filter in filters if is_portable(filter) and _condition(filter)]
        return pushable[: _how_many_fit([_condition(filter) for filter in pushable])]

    def read_window(self, query: Query) -> Page:
        def current() -> Page:
            conditions = [_condition(filter) for filter in self.pushed_filters(query.filters)]
            return self._read(query, Position.at(query.cursor, "v2"), conditions)

        return self._either(current, lambda: legacy.read_window(self._api, query))

    read_changes = read_window

    def read_traces(self, query: Query, trace_ids: Sequence[str]) -> Page:
        def current() -> Page:
            position = Position.at(query.cursor, "v2")
            batches = _batches(trace_ids)
            page = self._read(query, position, [_any_of("stringOptions", "traceId", batches[position.part])])
            more = position.part + 1 < len(batches)
            return Page(page.records, page.cursor or (position.next_part() if more else None))

        if not trace_ids:
            return Page([], None)
        return self._either(current, lambda: legacy.read_traces(self._api, query, trace_ids))

    def read_scores(self, query: Query) -> Page:
        window = {"fromTimestamp": to_iso(query.start), "toTimestamp": to_iso(query.end)}
        try:
            position = Position.at(query.cursor, "v3")
            params = {**window, "fields": "subject", "limit": min(query.limit, _MAX_SCORES), "cursor": position.token}
            body, rows, _ = self._api.get("/api/public/v3/scores", params, rows="data")
            cursor = position.after_token(as_object(body.get("meta")).get("cursor"))
        except NoSuchRoute:
            position = Position.at(query.cursor, "v2")
            rows, cursor = legacy.read_numbered(self._api, "/api/public/v2/scores", window, position, query.limit)
        return Page(list(filter(None, map(score_to_record, rows))), cursor)

    def trace_url(self, project: ExternalProject, trace_id: str, record_id: str | None = None) -> str | None:
        return f"{self._api.base_url}/project/{quote(project.id, safe='')}/traces/{quote(trace_id, safe='')}"

    def _either(self, current: Callable[[], Page], old: Callable[[], Page]) -> Page:
        """Read with the version that worked last, or else the other: servers get upgraded."""
        reads, known = {"v2": current, "v1": old}, self.api_version
        first, second = ("v1", "v2") if known == "v1" else ("v2", "v1")
        try:
            self.api_version = first
            try:
                return reads[first]()
            except NoSuchRoute:
                self.api_version = second
                return reads[second]()
        except BaseException:
            self.api_version = known
            raise

    def _read(self, query: Query, position: Position, conditions: list[Any]) -> Page:
        return past_large_rows(lambda query: self._read_page(query, position, conditions), query)

    def _read_page(self, query: Query, position: Position, conditions: list[Any]) -> Page:
        paths = (filter["path"].partition(".") for filter in query.filters)
        keys = {*query.metadata_keys, *(key for field, _, key in paths if field == "metadata")}
        params = {
            "fromStartTime": to_iso(query.start),
            "toStartTime": to_iso(query.end),
            "fields": "core" if query.ids_only else _FIELDS,
            "expandMetadata": ",".join(sorted(keys)) or None,
            "filter": jsontext.encode(conditions).decode() if conditions else None,
            "limit": min(query.limit, _MAX_LIMIT),
            "cursor": position.token,
        }
        body, rows, _ = self._api.get("/api/public/v2/observations", params, rows="data")
        return Page([to_record(row) for row in rows], position.after_token(as_object(body.get("meta")).get("cursor")))


def _explain(response: httpx2.Response, content: bytes) -> ProviderError | None:
    if response.status_code == 422:
        return ProviderOverloaded("Langfuse could not finish the query in time. Try again.")
    if response.status_code == 403 and b"organization" in content.lower():
        return ProviderRefused(
            "A Langfuse organization key cannot read traces. Create a key pair in the project's settings.",
            code="provider_organization_key",
        )
    return None


def _condition(filter: TrafficFilter) -> dict[str, Any] | None:
    field, _, key = filter["path"].partition(".")
    if filter["op"] == "exists":
        return None
    values = filter["values"]
    if field == "tags":
        return _any_of("arrayOptions", "tags", values)
    if field == "span_attributes":
        return _any_of("stringOptions", "name", values)
    if len(values) > 1 or key in FILLED_KEYS:
        return None
    return {"type": "stringObject", "column": "metadata", "key": key, "operator": "=", "value": values[0]}


def _any_of(type: str, column: str, values: Sequence[str]) -> dict[str, Any]:
    return {"type": type, "column": column, "operator": "any of", "value": list(values)}


def _batches(ids: Sequence[str]) -> list[Sequence[str]]:
    batches = []
    while ids:
        count = max(_how_many_fit(ids), 1)
        batches.append(ids[:count])
        ids = ids[count:]
    return batches


def _how_many_fit(items: Sequence[Any]) -> int:
    size = 0
    for count, item in enumerate(items):
        size += len(quote(jsontext.encode(item) + b",", safe=""))
        if size > _CONDITION_BYTES:
            return count
    return len(items)

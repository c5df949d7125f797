"""Langfuse's public API: version 4 by default, version 3 with `old=True`."""

import base64
import json
from math import ceil, inf
from urllib.parse import unquote

from tests.standins.server import Reply
from tests.standins.tracing import Entry, Refusal, Table, TracingStandIn, iso, seconds

_GROUPS = {
    "core": ("id", "traceId", "startTime", "endTime", "projectId", "parentObservationId", "type"),
    "basic": ("name", "level", "statusMessage", "version", "environment", "userId", "sessionId", "isRootObservation"),
    "time": ("createdAt", "updatedAt"),
    "io": ("input", "output"),
    "metadata": ("metadata",),
    "trace_context": ("tags", "release", "traceName"),
}
_UNSET = dict.fromkeys(("name", "statusMessage", "version", "userId", "sessionId", "release", "traceName"), "")
_ON_THE_TRACE = ("userId", "sessionId", "tags", "release")


class LangfuseStandIn(TracingStandIn):
    """`add` takes v2 observations. Without `io_lifts_cut`, only `expandMetadata` gives long metadata whole."""

    provider = "langfuse"
    api_key = "sk-lf-made-up"
    public_key = "pk-lf-made-up"
    timeout_status = 422

    def __init__(self, *, old=False, organization_key=False, io_lifts_cut=True, **options):
        super().__init__(**options)
        self.old = old
        self.organization_key = organization_key
        self.io_lifts_cut = io_lifts_cut
        self.traces = Table()

    @property
    def connection_body(self):
        return {**super().connection_body, "public_key": self.public_key}

    def record_id(self, id, trace_id):
        return f"{trace_id}:{id}"

    def add_trace(self, trace):
        """Store or update a v1 trace, which needs no observation."""
        with self._lock:
            old = self.traces.entries.get(trace["id"])
            trace = (old.row if old else {}) | trace
            self.traces.put(Entry(trace["id"], trace["id"], seconds(trace["timestamp"]), trace))

    def add_score(self, *, trace_id, name, value, span_id=None, at=None):
        at, id = at or self.clock(), f"{trace_id}-{span_id}-{name}"
        row = {
            "id": id,
            "projectId": self.project_id,
            "name": name,
            "value": value,
            "dataType": {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(value), "NUMERIC"),
            "source": "API",
            "environment": "default",
            **dict.fromkeys(("timestamp", "createdAt", "updatedAt"), iso(at)),
            "traceId": trace_id,
            "observationId": span_id,
        }
        with self._lock:
            self.scores.put(Entry(id, trace_id, seconds(row["timestamp"]), row))

    def _span_row(self, id, trace_id, parent_id, name, type, start, end, input, output, metadata, tags):
        def native(key):
            return metadata.pop(key) if isinstance(metadata.get(key), str) and metadata[key] else ""

        return {
            "id": id,
            "traceId": trace_id,
            "parentObservationId": parent_id,
            "type": {"llm": "GENERATION", "tool": "TOOL", "score": "EVALUATOR"}.get(type, "SPAN"),
            "name": name,
            "startTime": iso(start),
            "endTime": None if end is None else iso(end),
            "input": input,
            "output": output,
            "userId": native("user_id"),
            "sessionId": native("session_id"),
            "metadata": metadata,
            "tags": tags,
        }

    def _store(self, row):
        trace_id = str(row.get("traceId"))
        id = f"{trace_id}:{row.get('id')}"
        old = self.spans.entries.get(id)
        written = max(int(self.clock() * 1000), old.written + 1 if old else 0)
        is_root = not row.get("parentObservationId")
        defaults = {"level": "DEFAULT", "environment": "default", "metadata": {}, "tags": []}
        times = dict.fromkeys(("createdAt", "updatedAt"), iso(written / 1000))
        row = _UNSET | defaults | times | {"isRootObservation": is_root} | row | {"projectId": self.project_id}
        self.spans.put(Entry(id, trace_id, seconds(row["startTime"]), row, written, old and old.row))
        if is_root or trace_id not in self.traces.entries:
            shared = {key: row[key] or None for key in ("name", *_ON_THE_TRACE)} if is_root else {}
            self.add_trace({"id": trace_id, "timestamp": row["startTime"], **shared})

    def route(self, request):
        path = request.path.removeprefix("/api/public")
        if path == "/health":
            return Reply({"status": "OK", "version": "3.120.0" if self.old else "4.16.0"})
        pair = base64.b64encode(f"{self.public_key}:{self.api_key}".encode()).decode()
        if request.headers.get("Authorization") != f"Basic {pair}":
            return Reply({"message": "Invalid credentials. Check the host.", "error": "UnauthorizedError"}, 401)
        if self.organization_key:
            return Reply({"message": "Invalid API key. Are you using an organization key?"}, 403)
        if len(str(request.query)) > 8000:
            return Reply(b"Request-URI Too Large", 414)
        query = {name: values[0] for name, values in request.query.items()}
        match self.old, path.split("/")[1:]:
            case _, ["projects"]:
                project = {"id": self.project_id, "name": self.project_name, "metadata": {}}
                return Reply({"data": [{**project, "organization": {"id": self.workspace_id, "name": "Fernwheel"}}]})
            case False, ["v2", "observations"]:
                return self._observations(query)
            case False, ["v3", "scores"]:
                return self._scores(query)
            case True, ["observations"]:
                return self._numbered(self.spans, query, "StartTime", _v1_observation)
            case True, ["traces"]:
                return self._numbered(self.traces, query, "Timestamp", self._listed_trace)
            case True, ["traces", id] if unquote(id) in self.traces.entries:
                rows = [_v1_observation(entry.row) for entry in self.spans.in_traces([unquote(id)])]
                return Reply({**self.traces.entries[unquote(id)].row, "observations": rows, "scores": []})
            case True, ["v2", "scores"]:
                return self._numbered(self.scores, query, "Timestamp", _v2_score)
        return Reply({"message": "Not found", "error": "LangfuseNotFoundError"}, 404)

    def _observations(self, query):
        if query.get("parseIoAsJson") == "true":
            raise _invalid("parseIoAsJson is no longer supported")
        (start, end), limit = _window(query, "StartTime"), _limit(query, 1000)
        conditions = json.loads(query.get("filter", "[]"))
        tests = [_compile(condition) for condition in conditions]
        trace_ids = next((condition["value"] for condition in conditions if condition["column"] == "traceId"), None)
        if trace_ids is None and "traceId" in query:
            trace_ids = [query["traceId"]]
        self._begin_read(*(() if trace_ids else (start, end)))

        def find():
            entries = self.spans.between(start, end) if trace_ids is None else self.spans.in_traces(trace_ids)
            return [entry for entry in entries if start <= entry.start < end and all(test(entry.row) for test in tests)]

        entries = self.spans.select([start, end, conditions, trace_ids], find)
        rows, cursor = self._page(entries, query.get("cursor"), limit)
        groups = {"core", *query.get("fields", "basic").split(",")}
        keys = [key for group in groups for key in _GROUPS.get(group, ())]
        whole = None if self.io_lifts_cut and "io" in groups else query.get("expandMetadata", "").split(",")
        data = [_v2_observation(row, keys, whole) for row in rows]
        return Reply({"data": data, "meta": {"cursor": cursor} if cursor else {}})

    def _scores(self, query):
        window, limit = _window(query, "Timestamp"), _limit(query, 100)
        self._begin_read(*window)
        entries = self.scores.select(window, lambda: self.scores.between(*window))
        rows, cursor = self._page(entries, query.get("cursor"), limit)
        data = [_v3_score(row, "subject" in query.get("fields", "").split(",")) for row in rows]
        return Reply({"data": data, "meta": {"limit": limit} | ({"cursor": cursor} if cursor else {})})

    def _numbered(self, table, query, column, present):
        window, limit, page = _window(query, column), _limit(query, 100), int(query.get("page", 1))
        self._begin_read(*window)
        sign = 1 if query.get("orderBy") == "timestamp.asc" else -1
        entries = table.select([window, sign], lambda: table.between(*window), lambda e: (sign * e.start, e.id))
        meta = {"page": page, "limit": limit, "totalItems": len(entries), "totalPages": ceil(len(entries) / limit)}
        data = [present(entry.row) for entry in entries[(page - 1) * limit : page * limit]]
        return Reply({"data": data, "meta": meta})

    def _listed_trace(self, trace):
        return {**trace, "observations": [entry.row.get("id") for entry in self.spans.in_traces([trace["id"]])]}


def _invalid(message):
    return Refusal(400, {"message": "Invalid request data", "error": [{"message": message}]})


def _limit(query, most):
    limit = int(query.get("limit", 50))
    if not 1 <= limit <= most:
        raise _invalid(f"limit must be from 1 to {most}")
    return limit


def _window(query, column):
    def bound(text, default):
        if text and not (text.endswith("Z") or text[-6] in "+-"):
            raise _invalid("A time needs a zone")
        return seconds(text) if text else default

    return bound(query.get(f"from{column}"), 0), bound(query.get(f"to{column}"), inf)


def _text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _compile(condition):
    column, value = condition["column"], condition["value"]
    match condition["type"], column, condition["operator"]:
        case "stringOptions", "name" | "traceId", "any of" if value:
            return lambda row: row.get(column) in value
        case "arrayOptions", "tags", "any of" if value:
            return lambda row: any(tag in value for tag in row["tags"])
        case "stringObject", "metadata", "=":
            return lambda row: _text(row["metadata"].get(condition["key"])) == value
    raise _invalid("Unsupported filter")


def _v2_observation(row, keys, whole_keys):
    shown = {key: _text(row.get(key)) if key in _GROUPS["io"] else row.get(key) for key in keys}
    if whole_keys is not None and "metadata" in shown:
        shown["metadata"] = {
            key: value if key in whole_keys or len(_text(value) or "") <= 200 else _text(value)[:200]
            for key, value in row["metadata"].items()
        }
    return shown


def _v1_observation(row):
    absent = (*_ON_THE_TRACE, "traceName", "isRootObservation")
    return {key: None if key in _UNSET and not value else value for key, value in row.items() if key not in absent}


def _v2_score(row):
    value = row["value"]
    return {**row, "value": 0, "stringValue": value} if isinstance(value, str) else {**row, "value": float(value)}


def _v3_score(row, with_subject):
    row = dict(row)
    trace_id, span_id = row.pop("traceId"), row.pop("observationId")
    subject = {"kind": "observation", "id": span_id, "traceId": trace_id}
    return row | {"subject": subject if span_id else {"kind": "trace", "id": trace_id}} if with_subject else row

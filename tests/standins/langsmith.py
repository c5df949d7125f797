"""LangSmith's API. `version` decides which runs queries exist: v1 below 0.19, v2 from 0.16."""

import ast
import re
from math import inf
from uuid import NAMESPACE_URL, UUID, uuid5

from tests.standins.server import Reply
from tests.standins.tracing import Entry, Refusal, TracingStandIn, iso, newest_first, seconds

_DAY = 86_400
_V2_FIELDS = {
    *("ID", "TRACE_ID", "PROJECT_ID", "PARENT_RUN_IDS", "IS_ROOT", "DOTTED_ORDER", "NAME", "RUN_TYPE", "STATUS"),
    *("START_TIME", "END_TIME", "INPUTS", "OUTPUTS", "ERROR", "METADATA", "EXTRA", "TAGS", "THREAD_ID"),
    "FEEDBACK_STATS",
}
_KEYWORD_CALL = re.compile(r'("(?:[^"\\]|\\.)*")|\b(and|or|in)\(')


class LangSmithStandIn(TracingStandIn):
    """`add` takes v1 runs. `old=True` is a server without the v2 API."""

    provider = "langsmith"
    api_key = "lsv2_pt_made_up"

    def __init__(self, *, old=False, organization_key=False, **options):
        super().__init__(**options)
        self.version = (0, 12, 3) if old else (0, 19, 0)
        self.organization_key = organization_key

    def native_id(self, id):
        try:
            return str(UUID(id))
        except ValueError:
            return str(uuid5(NAMESPACE_URL, id))

    def add_score(self, *, trace_id, name, value, span_id=None, at=None):
        at, trace_id = at or self.clock(), self.native_id(trace_id)
        with self._lock:
            roots = (entry.id for entry in self.spans.in_traces([trace_id]) if not entry.row["parent_run_id"])
            run_id = self.native_id(span_id) if span_id else next(roots, trace_id)
            id, numeric = self.native_id(f"{run_id}-{name}"), not isinstance(value, str)
            row = {"id": id, "run_id": run_id, "trace_id": trace_id, "session_id": self.project_id, "key": name}
            row |= {"score": value if numeric else None, "value": None if numeric else value}
            self.scores.put(Entry(id, trace_id, at, row | dict.fromkeys(("created_at", "modified_at"), _zoneless(at))))
            if run := self.spans.entries.get(run_id):
                stats = {"n": 1, "avg": float(value)} if numeric else {"n": 1, "avg": None, "values": {value: 1}}
                run.row["feedback_stats"] = (run.row.get("feedback_stats") or {}) | {name: stats}

    def _span_row(self, id, trace_id, parent_id, name, type, start, end, input, output, metadata, tags):
        parent = self.spans.entries.get(parent_id)
        place = f"{re.sub('[-:.]', '', _zoneless(start))}Z{id}"
        return {
            "id": id,
            "trace_id": trace_id,
            "dotted_order": f"{parent.row.get('dotted_order')}.{place}" if parent else place,
            "parent_run_id": parent_id,
            "name": name,
            "run_type": type if type in ("llm", "tool") else "chain",
            "status": "pending" if end is None else "success",
            "start_time": _zoneless(start),
            "end_time": None if end is None else _zoneless(end),
            "inputs": input if isinstance(input, dict) else {"input": input},
            "outputs": output if output is None or isinstance(output, dict) else {"output": output},
            "extra": {"metadata": metadata},
            "tags": tags,
        }

    def _store(self, row):
        id = str(row.get("id"))
        old = self.spans.entries.get(id)
        row = {"parent_run_id": None, "tags": [], "extra": {}} | row | {"session_id": self.project_id}
        # Runs carry no version, so only a copy from before the end can be told to be stale.
        stale = old.row if old and not old.row.get("end_time") and row.get("end_time") else None
        self.spans.put(Entry(id, str(row.get("trace_id")), seconds(row["start_time"]), row, stale=stale))

    def route(self, request):
        if request.path == "/api/v1/info":
            return Reply({"version": ".".join(map(str, self.version))})
        tenant = request.headers.get("X-Tenant-Id")
        if request.headers.get("X-API-Key") != self.api_key or tenant not in (None, self.workspace_id):
            return Reply({"detail": "Forbidden"}, 403)
        if self.organization_key and not tenant:
            return Reply({"error": "org_scoped_key_requires_workspace"}, 403)
        query = {name: values[0] for name, values in request.query.items()}
        match request.method, request.path.split("/")[1:]:
            case "GET", ["api", "v1", "sessions"]:
                return Reply([self._project(id) for id in _slice(list(self.projects), query)])
            case "GET", ["api", "v1", "sessions", id] if id in self.projects:
                return Reply(self._project(id))
            case "GET", ["api", "v1", "feedback"]:
                return self._feedback(query)
            case "POST", ["api", "v1", "runs", "query"] if self.version < (0, 19):
                return self._query_v1(request.json())
            case "POST", ["api", "v2", "runs", "query"] if self.version >= (0, 16):
                return self._query_v2(request.json())
        return Reply({"detail": "Not Found"}, 404)

    def _project(self, id):
        return {"id": id, "name": self.projects[id], "tenant_id": self.workspace_id, "reference_dataset_id": None}

    def _feedback(self, query):
        start, end = _time(query, "min_created_at", 0), _time(query, "max_created_at", inf)
        self._begin_read(start, end)
        scored, ours = query.get("has_score") == "true", query.get("session", self.project_id) == self.project_id

        def find():
            entries = self.scores.between(start, end) if ours else []
            return [entry for entry in entries if entry.row["score"] is not None or not scored]

        return Reply([entry.row for entry in _slice(self.scores.select([start, end, scored, ours], find), query)])

    def _query_v1(self, body):
        order = newest_first if body.get("order", "desc") == "desc" else lambda entry: [entry.start, entry.id]
        window = _time(body, "start_time", 0), inf
        rows, cursor = self._runs(body, body["session"], *window, _limit(body, "limit", 100), order)
        runs = [{key: row.get(key) for key in body["select"]} for row in rows] if body.get("select") else rows
        return Reply({"runs": runs, "cursors": {"next": cursor, "prev": None}})

    def _query_v2(self, body):
        start, end = _time(body, "min_start_time", self.clock() - _DAY), _time(body, "max_start_time", self.clock())
        selects = {"ID", *body.get("selects", ())}
        if end - start > 401 * _DAY or selects - _V2_FIELDS:
            raise Refusal(400, {"detail": "The window is wider than 401 days, or a field is unknown"})
        rows, cursor = self._runs(body, body["project_ids"], start, end, _limit(body, "page_size", 1000), newest_first)
        keys = [name.lower() for name in selects]
        items = [{key: run.get(key) for key in keys} for run in map(_v2_run, rows)]
        return Reply({"items": items, "next_cursor": cursor})

    def _runs(self, body, project_ids, start, end, limit, order):
        if any(id not in self.projects for id in project_ids):
            raise Refusal(404, {"detail": "Project not found"})
        parser = _Filter(body.get("filter"))
        end, ended_by = min(end, parser.before), _time(body, "end_time", None)
        self._begin_read(*(() if parser.trace_ids else (start, end)))

        def find():
            entries = self.spans.in_traces(parser.trace_ids) if parser.trace_ids else self.spans.between(start, end)
            return [
                entry
                for entry in (entries if self.project_id in project_ids else ())
                if start <= entry.start < end and parser.test(entry.row)
                if ended_by is None or _time(entry.row, "end_time", inf) <= ended_by
            ]

        name = [project_ids, start, end, ended_by, body.get("filter"), body.get("order")]
        return self._page(self.spans.select(name, find, order), body.get("cursor"), limit, order)


class _Filter:
    """The function style of filter, which is Python's syntax apart from three keywords."""

    def __init__(self, text):
        self.trace_ids, self.before = None, inf
        try:
            source = _KEYWORD_CALL.sub(lambda match: match[1] or f"{match[2]}_(", text or "and()")
            self.test = self._compile(ast.parse(source, mode="eval").body)
        except SyntaxError, ValueError, AttributeError:
            raise Refusal(400, {"detail": "Unable to parse filter"}) from None

    def _compile(self, call):
        function = call.func.id
        if function in ("and_", "or_"):
            tests, combine = [self._compile(child) for child in call.args], all if function == "and_" else any
            return lambda row: combine(test(row) for test in tests)
        value = ast.literal_eval(call.args[1])
        match function, call.args[0].id:
            case "eq", "name":
                return lambda row: row.get("name") == value
            case "has", "tags":
                return lambda row: value in (row["tags"] or ())
            case "eq", "metadata_key":
                return lambda row: value in _metadata(row)
            case "eq", "metadata_value":
                return lambda row: value in _metadata(row).values()
            case "lt", "start_time":
                self.before = seconds(value)
                return lambda row: True
            case "in_", "trace_id":
                self.trace_ids = [str(UUID(id)) for id in value]
                return lambda row: True
        raise ValueError(function)


def _zoneless(at):
    return iso(at, "microseconds").removesuffix("Z")


def _time(values, key, default):
    return seconds(values[key]) if values.get(key) else default


def _limit(values, key, most):
    limit = int(values.get(key) or 100)
    if not 1 <= limit <= most:
        raise Refusal(400, {"detail": f"{key} must be from 1 to {most}"})
    return limit


def _slice(items, query):
    offset = int(query.get("offset", 0))
    return items[offset : offset + _limit(query, "limit", 100)]


def _metadata(row):
    return (row["extra"] or {}).get("metadata") or {}


def _v2_run(row):
    parent, metadata = row["parent_run_id"], _metadata(row)
    threads = (metadata[key] for key in ("thread_id", "session_id", "conversation_id") if metadata.get(key))
    return {
        **row,
        "project_id": row["session_id"],
        "parent_run_ids": list(dict.fromkeys([row["trace_id"], parent])) if parent else [],
        "is_root": not parent,
        "metadata": metadata,
        "thread_id": next(map(str, threads), None),
        **{key: row[key].upper() for key in ("run_type", "status") if row.get(key)},
        **{key: iso(seconds(row[key]), "microseconds") for key in ("start_time", "end_time") if row.get(key)},
    }

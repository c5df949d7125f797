"""Braintrust's project list and BTQL endpoint."""

import gzip
import json
import operator
from contextlib import suppress
from uuid import uuid4

from tests.standins.server import Reply
from tests.standins.tracing import Entry, Refusal, TracingStandIn, iso, seconds

_EPOCH = 0x0DE1 << 48
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "ge", "gt", "le", "lt")}
_NULLABLE = ("span_parents", "input", "output", "metadata", "tags", "error", "scores", "metrics")


class BraintrustStandIn(TracingStandIn):
    """A page above `overflow_bytes` redirects to `storage_url`. With `wrong_region`, only the project list works."""

    provider = "braintrust"
    api_key = "sk-made-up-braintrust-key"

    def __init__(self, *, overflow_bytes=4_000_000, wrong_region=False, **options):
        super().__init__(**options)
        self.overflow_bytes = overflow_bytes
        self.wrong_region = wrong_region
        self.storage_url = self.url
        self.stored_pages = {}
        self._writes = 0
        self._last_write = 0

    def add_score(self, *, trace_id, name, value, span_id=None, at=None):
        at, id = at or self.clock(), f"score-{trace_id}-{span_id}-{name}"
        row = self._span_row(id, trace_id, span_id or trace_id, name, "score", at, at, None, {"score": value}, {}, [])
        row["span_attributes"]["purpose"] = "scorer"
        self.add([{**row, "scores": {name: value}}])

    def _span_row(self, id, trace_id, parent_id, name, type, start, end, input, output, metadata, tags):
        return {
            "id": id,
            "span_id": id,
            "root_span_id": trace_id,
            "span_parents": [parent_id] if parent_id else None,
            "is_root": not parent_id,
            "created": iso(start),
            "input": input,
            "output": output,
            "metadata": metadata or None,
            "tags": tags or None,
            "span_attributes": {"name": name, "type": type},
            "metrics": {"start": start} | ({} if end is None else {"end": end}),
        }

    def _store(self, row):
        id = str(row.get("id"))
        old = self.spans.entries.get(id)
        self._writes += 1
        now = _EPOCH | int(self.clock()) << 16
        self._last_write = self._last_write + 1 if self._last_write >> 16 == now >> 16 else now
        written = max(int(row.get("_xact_id") or self._last_write), old.written + 1 if old else 0)
        row = dict.fromkeys(_NULLABLE) | row
        row["project_id"] = self.project_id
        row["_xact_id"] = str(written)
        row["_pagination_key"] = old.row["_pagination_key"] if old else f"p{self._writes:020d}"
        self.spans.put(Entry(id, str(row.get("root_span_id")), seconds(row["created"]), row, written, old and old.row))

    def route(self, request):
        if request.path.startswith("/stored/"):
            return self.download(request)
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            return Reply(b"Invalid API key", 401, {"Content-Type": "text/plain"})
        match request.method, request.path:
            case "POST", "/api/apikey/login":
                organization = {"id": self.workspace_id, "name": "Fernwheel", "api_url": self.url}
                return Reply({"org_info": [{**organization, "proxy_url": self.url}]})
            case "GET", "/v1/project":
                return self._list_projects(request.query)
            case "POST", "/btql":
                return self._btql(request.json()["query"])
        return Reply(b"Not found", 404, {"Content-Type": "text/plain"})

    def download(self, request):
        """As object storage does, refuse a request that is both signed and authorised."""
        if "Authorization" in request.headers or request.path not in self.stored_pages:
            return Reply(b"<Error><Code>InvalidArgument</Code></Error>", 400, {"Content-Type": "application/xml"})
        return self.stored_pages.pop(request.path)

    def _list_projects(self, query):
        ids = list(reversed(self.projects))
        if "starting_after" in query:
            ids = ids[ids.index(query["starting_after"][0]) + 1 :]
        ids = ids[: int(query["limit"][0])] if "limit" in query else ids
        return Reply({"objects": [{"id": id, "org_id": self.workspace_id, "name": self.projects[id]} for id in ids]})

    def _btql(self, query):
        if self.wrong_region:
            return Reply({"Code": "DataPlaneRedirectError", "Message": "Wrong data plane"}, 421)
        project_id = query["from"]["args"][0]["value"]
        if query["from"]["name"]["name"] != ["project_logs"] or project_id not in self.projects:
            return Reply({"Code": "ForbiddenError", "Message": "Missing read access, or it does not exist"}, 403)
        limit = query.get("limit") or 1000
        if limit > 1000:
            raise _bad_request("The limit is at most 1000")
        tree = query.get("filter") or {"op": "literal", "value": True}
        keep, candidates = _compile(tree), self._narrow(tree)
        [sort] = query.get("sort") or [{"expr": {"name": ["_pagination_key"]}, "dir": "desc"}]
        [column], sign = sort["expr"]["name"], -1 if sort["dir"] == "desc" else 1

        def order(entry):
            place = int(entry.row["_pagination_key"][1:])
            return [sign * {"_pagination_key": place, "_xact_id": entry.written}.get(column, entry.start), place]

        def find():
            entries = [entry for entry in candidates() if keep(entry.row)] if project_id == self.project_id else []
            whole_traces = query["from"].get("shape") == "traces"
            return self.spans.in_traces(entry.trace_id for entry in entries) if whole_traces else entries

        entries = self.spans.select([query["from"], tree, sort], find, order)
        rows, cursor = self._page(entries, query.get("cursor"), limit, order, cursor_on_last=True)
        if query["select"] != [{"op": "star"}]:
            rows = [{each["alias"]: _walk(row, each["expr"]["name"]) for each in query["select"]} for row in rows]
        return self._reply(rows, cursor if column in ("_pagination_key", "_xact_id") else None)

    def _narrow(self, tree):
        """Choose the index that the filter's top level allows."""
        bounds = {
            (node["left"]["name"][0], node["op"]): node["right"]["value"]
            for node in (tree["children"] if tree["op"] == "and" else [tree])
            if "left" in node
        }
        if ("created", "ge") in bounds and ("created", "lt") in bounds:
            start, end = seconds(bounds["created", "ge"]), seconds(bounds["created", "lt"])
            self._begin_read(start, end)
            return lambda: self.spans.between(start, end)
        if ("_xact_id", "ge") in bounds and ("_xact_id", "lt") in bounds:
            low, high = int(bounds["_xact_id", "ge"]), int(bounds["_xact_id", "lt"])
            self._begin_read(low >> 16, high >> 16)
            return lambda: self.spans.between(low, high, "written")
        self._begin_read()
        if ("root_span_id", "in") in bounds:
            return lambda: self.spans.in_traces(bounds["root_span_id", "in"])
        return self.spans.entries.values

    def _reply(self, rows, cursor):
        page = {"data": rows, "schema": {}, "warnings": []}
        body = json.dumps(page | ({"cursor": cursor} if cursor else {})).encode()
        if len(body) <= self.overflow_bytes:
            return Reply(body, headers={"x-bt-cursor": cursor} if cursor else {})
        path = f"/stored/{uuid4()}"
        headers = {"Content-Encoding": "gzip"} | ({"x-amz-meta-bt_cursor": cursor} if cursor else {})
        self.stored_pages[path] = Reply(gzip.compress(body, 1), headers=headers)
        return Reply(b"", 303, {"Location": f"{self.storage_url}{path}?X-Amz-Signature=made-up"})


def _bad_request(message):
    return Refusal(400, {"Code": "BadRequestError", "Message": message})


def _compile(node):
    """Values are typed: the text "2" does not equal the number 2."""
    match op := node["op"]:
        case "literal":
            return lambda row: node["value"]
        case "ident":
            return lambda row: _walk(row, node["name"])
        case "and" | "or":
            children, combine = [_compile(child) for child in node["children"]], all if op == "and" else any
            return lambda row: combine(child(row) for child in children)
        case "isnull" | "isnotnull":
            value = _compile(node["expr"])
            return lambda row: (value(row) is None) == (op == "isnull")
    if op != "in" and op not in _COMPARISONS:
        raise _bad_request(f"Unknown operator {op}")
    left, right = _compile(node["left"]), node["right"]["value"]
    if op == "in":
        if not right:
            raise _bad_request("IN needs at least one value")
        return lambda row: left(row) in right
    convert = {"created": seconds, "_xact_id": int}.get(node["left"]["name"][0], lambda value: value)
    right = convert(right)
    return lambda row: (value := left(row)) is not None and _COMPARISONS[op](convert(value), right)


def _walk(value, steps):
    with suppress(KeyError, TypeError):
        for step in steps:
            value = value[step]
        return value
    return None

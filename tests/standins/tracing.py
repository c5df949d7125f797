"""What the stand-ins for Braintrust, Langfuse and LangSmith share: stored rows, paging and faults."""

import base64
import json
import random
import threading
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import attrgetter

from tests.standins.server import DROP, Reply, StandIn

RATE_LIMITED = Reply({"message": "Rate limit exceeded"}, 429, {"Retry-After": "1"})
RATE_LIMITED_BRIEFLY = Reply({"message": "Rate limit exceeded"}, 429, {"Retry-After": "0"})
RATE_LIMITED_WITHOUT_HEADER = Reply(b"Too many requests", 429, {"Content-Type": "text/plain"})
SERVER_ERROR = Reply(b"<h1>Internal Server Error</h1>", 500, {"Content-Type": "text/html"})
DROPPED = DROP
TIMEOUT = Reply({"message": "The query timed out"}, 504)
"""Sent with the status that the provider uses for it."""

_REPEAT = object()


class Refusal(Exception):
    def __init__(self, status, body):
        self.reply = Reply(body, status)


def iso(seconds, timespec="milliseconds"):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def seconds(text):
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


@dataclass(slots=True)
class Entry:
    id: str
    trace_id: str
    start: float
    row: dict
    written: int = 0
    stale: dict | None = None
    """An earlier version, which a provider may still send."""


def newest_first(entry):
    return [-entry.start, entry.id]


class Table:
    """Rows by id, trace and time. A query's sorted result is kept until the next write, so that pages are cheap."""

    def __init__(self):
        self.entries = {}
        self._traces = defaultdict(dict)
        self._indexes = {}
        self._results = {}

    def put(self, entry):
        if old := self.entries.get(entry.id):
            del self._traces[old.trace_id][old.id]
        self.entries[entry.id] = self._traces[entry.trace_id][entry.id] = entry
        self._indexes.clear()
        self._results.clear()

    def in_traces(self, trace_ids):
        return [entry for id in set(trace_ids) for entry in self._traces.get(id, {}).values()]

    def between(self, low, high, field="start"):
        key = attrgetter(field)
        if field not in self._indexes:
            self._indexes[field] = sorted(self.entries.values(), key=key)
        index = self._indexes[field]
        return index[bisect_left(index, low, key=key) : bisect_left(index, high, key=key)]

    def select(self, query, find, order=newest_first):
        name = json.dumps(query, sort_keys=True)
        if name not in self._results:
            if len(self._results) > 64:
                self._results.clear()
            self._results[name] = sorted(find(), key=order)
        return self._results[name]


class TracingStandIn(StandIn):
    """Subclasses give `route`, `_store`, `_span_row` and `add_score`.

    `max_window_seconds` times out wider reads. With `empty_pages`, every other page is empty but has a cursor.
    """

    provider = ""
    api_key = ""
    project_id = "0b6e4c1a-52d7-4f39-8a60-7d91c3e5b2f8"
    project_name = "Support agent"
    workspace_id = "7c1f0b52-3a9e-4d68-b1c4-5e2a8f6d9037"
    timeout_status = 504

    def __init__(self, *, max_window_seconds=None, empty_pages=False):
        super().__init__()
        self.max_window_seconds = max_window_seconds
        self.empty_pages = empty_pages
        self.clock = lambda: time.time()
        self.projects = {self.project_id: self.project_name}
        self.spans = Table()
        self.scores = Table()
        self._lock = threading.RLock()
        self._faults = deque()
        self._random = random.Random(0)
        self._chaos_rate = 0
        self._repeat_rows = False

    @property
    def connection_body(self):
        return {"provider": self.provider, "api_key": self.api_key, "base_url": self.url}

    def native_id(self, id):
        """What the provider calls the span or trace that `add_span` was given as `id`."""
        return id

    def record_id(self, id, trace_id):
        return self.native_id(id)

    def add(self, rows):
        """Store rows in the provider's own form, replacing those with the same id."""
        with self._lock:
            for row in rows:
                self._store(dict(row))

    def add_span(
        self,
        *,
        id,
        trace_id,
        start,
        end=None,
        parent_id=None,
        name="turn",
        type="task",
        input=None,
        output=None,
        metadata=None,
        tags=None,
    ):
        """Times are Unix seconds. A span without `end` is still running."""
        ids = self.native_id(id), self.native_id(trace_id), parent_id and self.native_id(parent_id)
        self.add([self._span_row(*ids, name, type, start, end, input, output, dict(metadata or {}), list(tags or ()))])

    def fail_next(self, *faults):
        """Answer the next requests with these replies. None lets a request through."""
        self._faults.extend(faults)

    def chaos(self, rate, seed=0):
        """Spoil this share of the reads of rows. Connecting and listing projects stay reliable."""
        with self._lock:
            self._chaos_rate, self._random = rate, random.Random(seed)

    def respond(self, request):
        with self._lock:
            try:
                self._fail(self._faults.popleft() if self._faults else None)
                return self.route(request)
            except _Fault as fault:
                return fault.args[0]
            except Refusal as refusal:
                return refusal.reply

    def _fail(self, fault):
        if fault:
            raise _Fault(Reply(TIMEOUT.body, self.timeout_status) if fault is TIMEOUT else fault)

    def _begin_read(self, start=None, end=None):
        """Call once for each read of rows. Lookups by id give no window."""
        fault = None
        if self._random.random() < self._chaos_rate:
            fault = self._random.choice([RATE_LIMITED_BRIEFLY, RATE_LIMITED, SERVER_ERROR, DROPPED, _REPEAT, _REPEAT])
        self._repeat_rows = fault is _REPEAT
        self._fail(None if self._repeat_rows else fault)
        if self.max_window_seconds and start is not None and end - start > self.max_window_seconds:
            self._fail(TIMEOUT)

    def _page(self, entries, cursor, limit, order=newest_first, *, cursor_on_last=False):
        """Rows and the next cursor. A cursor names the last row sent, so writes between pages shift nothing."""
        try:
            after, pause = json.loads(base64.b64decode(cursor, validate=True)) if cursor else (None, False)
        except ValueError:
            raise Refusal(400, {"message": "Invalid cursor"}) from None
        if pause:
            return [], _cursor(after, False)
        first = bisect_right(entries, after, key=order) if after else 0
        room = limit // 4 if self._repeat_rows else 0
        page = entries[first : first + limit - room]
        nearby = entries[max(first - room, 0) : first + len(page)] if page else []
        repeated = self._random.sample(nearby, min(room, len(nearby)))
        rows = [entry.row for entry in page] + [entry.stale or entry.row for entry in repeated]
        more = page and (cursor_on_last or first + len(page) < len(entries))
        return rows, _cursor(order(page[-1]), self.empty_pages) if more else None


class _Fault(Exception):
    pass


def _cursor(after, pause):
    return base64.b64encode(json.dumps([after, pause]).encode()).decode()

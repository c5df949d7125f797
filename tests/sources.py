"""Sets up and drives a source through the REST API, as an integration would."""

import json
from io import BytesIO

import httpx2

from apps.conversations.models import Message
from apps.core.background import Lane, run_due_work
from apps.imports import models
from tests.server import wait_for

BASE = "/api/data-sources"
TOKEN = "a-token-for-the-exporter"
POINTERS = {
    "user": "/metadata/user_id",
    "session": "/metadata/session_id",
    "input": "/input",
    "output": "/output",
    "version": "/metadata/agent_version",
    "references": "/metadata/reflexio/retrieved_learnings",
    "source": "/metadata/environment",
    "timestamp": "/created",
    "completion": "/metrics/end",
}


def mapping(*, version=1, rule=None, **fields):
    """Spans named `turn` are the turns. A field is a pointer or a whole field rule."""
    fields = {name: {"path": one} if isinstance(one, str) else one for name, one in (POINTERS | fields).items()}
    when = [{"path": "/span_attributes/name", "values": ["turn"]}]
    return {"version": version, "unmatched": "excluded", "rules": [{"when": when, "fields": fields, **(rule or {})}]}


def add_turn(server, id, start, *, session="s1", user="u1", metadata=None, **fields):
    span = {"trace_id": id, "end": start + 1, "input": f"Question {id}", "output": f"Answer {id}", **fields}
    server.add_span(id=id, start=start, metadata={"user_id": user, "session_id": session, **(metadata or {})}, **span)


def row(id, second=0, *, session="s1", **fields):
    """A Braintrust row."""
    return {
        "id": id,
        "span_id": id,
        "root_span_id": id,
        "created": f"2026-03-01T10:{second // 60:02}:{second % 60:02}Z",
        "input": f"Question {id}",
        "output": f"Answer {id}",
        "metadata": {"user_id": "u1", "session_id": session},
        "span_attributes": {"name": "turn"},
        "metrics": {"end": 1_772_359_300},
        **fields,
    }


def texts(session="s1"):
    messages = Message.objects.filter(session__session_id=session).order_by(*Message.IN_ORDER)
    return list(messages.values_list("content", flat=True))


def backfill_is_complete():
    return models.Source.objects.get().backfill == models.Backfill.COMPLETE


class Source:
    """`client` is Django's test client, with work done in this process, or an HTTP client of a running server."""

    def __init__(self, client, connection=None, *, filters=()):
        self.client, self.live = client, isinstance(client, httpx2.Client)
        self.connection = self.call("POST", "/connections", {"name": "Source", **(connection or {"provider": "file"})})
        self.connection_path = f"/connections/{self.connection['id']}"
        project = self.call("GET", f"{self.connection_path}/projects")["projects"][0]
        choice = {"revision": 1, "external_project_id": project["id"], "filters": list(filters)}
        self.stream = self.call("PUT", f"{self.connection_path}/stream", choice)
        self.path = f"/streams/{self.stream['id']}"

    def send(self, method, path, body=None):
        content = b"" if body is None else json.dumps(body)
        if self.live:
            return self.client.request(method, BASE + path, content=content)
        return self.client.generic(method, BASE + path, content, "application/json")

    def call(self, method, path, body=None):
        response = self.send(method, path, body)
        assert response.status_code < 300, response.content
        return response.json()

    def refusal(self, method, path, body=None):
        response = self.send(method, path, body)
        return response.status_code, response.json().get("detail", {}).get("code")

    def work(self):
        if not self.live:
            run_due_work(Lane.LOCAL, Lane.PROVIDERS)

    def upload(self, rows, name="rows.jsonl"):
        content = rows if isinstance(rows, bytes) else "".join(json.dumps(one) + "\n" for one in rows).encode()
        file = BytesIO(content)
        file.name = name
        if self.live:
            return self.client.post(f"{BASE}{self.path}/files", files={"file": file})
        return self.client.post(f"{BASE}{self.path}/files", {"file": file}, format="multipart")

    def sample(self, **body):
        sample = self.call("POST", f"{self.path}/samples", {"revision": self.status()["stream_revision"], **body})

        def finished():
            self.work()
            current = self.call("GET", f"/samples/{sample['id']}")
            return current if current["status"] not in ("queued", "running") else None

        return wait_for(finished, interval=0.02)

    def validate(self, definition=None):
        """Save this mapping, or a proposed one, and validate it. Returns its revision."""
        choice = {
            "sample_id": self.sample()["id"],
            "expected_revision": self.call("GET", f"{self.path}/mapping")["revision"],
        }
        if definition:
            body = {"expected_revision": choice["expected_revision"], "definition": definition}
            choice["expected_revision"] = self.call("PUT", f"{self.path}/mapping", body)["revision"]
        else:
            choice["expected_revision"] = self.call("POST", f"{self.path}/mapping/initialize", choice)["revision"]
        choice["sample_digest"] = self.call("POST", f"{self.path}/preview", choice)["sample_digest"]
        return self.call("POST", f"{self.path}/mapping/validate", choice)["validated_revision"]

    def activate(self, definition=None, *, work=True, **body):
        body |= {"mapping_revision": self.validate(definition), "revision": self.stream["revision"]}
        self.call("POST", f"{self.path}/activate", {"operation_key": "first", **body})
        if work:
            self.work()
        return self

    def change(self, method, route, *, work=True, **body):
        """Call a route that takes the lifecycle's revision."""
        answer = self.call(method, f"{self.path}/{route}", {"revision": self.status()["revision"], **body})
        if work:
            self.work()
        return answer

    def operate(self, action):
        return self.change("POST", "operations", action=action)

    def status(self):
        status = self.call("GET", f"{self.path}/status")
        counts = status["counts"]
        assert counts["read"] == sum(counts[name] for name in ("imported", "replayed", "held", "pending", "excluded"))
        return status

    def counts(self):
        """Those that are not zero, without the totals."""
        return {
            name: count for name, count in self.status()["counts"].items() if count and name not in ("read", "messages")
        }

    def held(self):
        return self.call("GET", f"{self.path}/held")["records"]

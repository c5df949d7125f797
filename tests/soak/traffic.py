"""The three ways to send conversations, each as numbered requests that can safely be sent again."""

import json

from tests.imports.test_otlp import OTEL, request_body, span
from tests.sources import BASE, TOKEN, Source, mapping, row

TURNS = 20
"""In one push or upload, spread over a few sessions that no other request has."""


class Way:
    def expected(self, numbers):
        """The sessions, with their messages, that these requests make."""
        sessions = {}
        for session, *messages in (turn for number in numbers for turn in self.turns(number)):
            sessions.setdefault(session, []).extend(messages)
        return sessions


class Push(Way):
    def __init__(self, api):
        self.source = Source(api, OTEL)
        assert self.send(api, 0).status_code == 200
        self.source.activate(mapping())

    def spans(self, number):
        return [(number * TURNS + place + 1, f"push-{number}-{place % 4}") for place in range(TURNS)]

    def send(self, api, number):
        body = request_body([span(id, session=session) for id, session in self.spans(number)])
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        return api.post(self.source.stream["ingest_path"], content=body, headers=headers)

    def turns(self, number):
        return [(session, f"Q{id}", f"A{id}") for id, session in self.spans(number)]


class Upload(Way):
    def __init__(self, api):
        self.source = Source(api)
        assert self.send(api, 0).is_success
        self.source.activate(mapping())

    def rows(self, number):
        return [row(f"f{number}-{place}", place, session=f"file-{number}-{place % 4}") for place in range(TURNS)]

    def send(self, api, number):
        return upload(api, self.source, self.rows(number))

    def turns(self, number):
        return [(one["metadata"]["session_id"], one["input"], one["output"]) for one in self.rows(number)]


class Publish(Way):
    def __init__(self, api):
        assert self.send(api, 0).status_code == 200

    def send(self, api, number):
        [(session, question, answer)] = self.turns(number)
        messages = [{"role": "User", "content": question}, {"role": "Agent", "content": answer}]
        body = {"user_id": "u1", "session_id": session, "request_id": session, "interaction_data_list": messages}
        return api.post("/api/publish_interaction", json=body | {"session_finished": True})

    def turns(self, number):
        return [(f"published-{number}", f"Asked {number}", f"Told {number}")]


def upload(api, source, rows):
    content = "".join(json.dumps(one) + "\n" for one in rows).encode()
    return api.post(f"{BASE}{source.path}/files", files={"file": ("rows.jsonl", content)})


def stored(turnlight):
    exported = turnlight.export()
    sessions = {one["session_id"]: [message["content"] for message in one["messages"]] for one in exported}
    assert len(sessions) == len(exported)
    return sessions

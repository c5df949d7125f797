"""What every client promises, on every API version."""

import json
import time
from dataclasses import replace
from functools import partial

import pytest

from apps.connections.providers import api
from apps.connections.providers.base import ExternalProject, ProviderOverloaded, ProviderUnavailable, RateLimited
from apps.connections.providers.records import is_scorer
from tests.connections.providers.support import HOUR, T0, add_turn, latest, read_all, turn_ids
from tests.standins.server import Reply
from tests.standins.tracing import RATE_LIMITED


def test_the_keys_projects_are_listed(server, provider):
    discovery = provider.list_projects()

    assert discovery.projects == [ExternalProject(server.project_id, server.workspace_id, "Support agent")]
    assert not discovery.truncated


def test_a_page_of_one_oversized_row_names_it_and_leads_on(server, provider, monkeypatch):
    for id in "abc":
        add_turn(server, id, input="x" * (9_000 if id == "b" else 1))
    monkeypatch.setattr(api, "MAX_REPLY_BYTES", 8_000)

    records = latest(read_all(provider.read_window, limit=1))

    [held] = (records.pop(id) for id in list(records) if id.startswith("unreadable:"))
    assert records.keys() == turn_ids(server, "a", "c")
    is_nameless = (server.provider, provider.api_version) == ("langfuse", "v1")
    assert ("a single observation" if is_nameless else f"span {server.native_id('b')}") in held["native"]["unreadable"]


def test_a_span_reads_the_same_from_every_provider(server, provider):
    metadata = {"user_id": "shop/ana maria", "session_id": "eu/chat #4?x=50%", "environment": "production"}
    add_turn(server, "a", T0 + 0.5, input={"question": "Where is it?"}, output="48213", metadata=metadata, tags=["vip"])
    add_turn(server, "b", trace_id="a", parent_id="a", name="chat", type="llm", end=None)

    records = latest(read_all(provider.read_window))

    root, child = records[server.record_id("a", "a")], records[server.record_id("b", "a")]
    assert (root["input"], root["output"], root["tags"]) == ({"question": "Where is it?"}, "48213", ["vip"])
    assert (root["metadata"], root["metrics"]) == (metadata, {"start": T0 + 0.5, "end": T0 + 1.5})
    assert root["created"].startswith("2026-12-01T09:00:00.5") and root["created"].endswith("Z")
    assert (root["is_root"], root["span_parents"], child["is_root"]) == (True, [], False)
    assert (child["span_parents"], child["root_span_id"]) == ([root["span_id"]], root["root_span_id"])
    assert (child["span_attributes"], child["metrics"]) == ({"name": "chat", "type": "llm"}, {"start": T0})


def test_a_window_holds_its_start_and_not_its_end_newest_first(server, provider):
    for id, start in {"before": T0 - 0.001, "first": T0, "last": T0 + 3599.5, "after": T0 + 3600}.items():
        add_turn(server, id, start)

    ids = [record["span_id"] for record in read_all(provider.read_window)]

    assert ids == [server.native_id("last"), server.native_id("first")]


def test_a_window_of_years_is_read_whole(server, provider):
    for n in range(4):
        add_turn(server, f"r{n}", T0 - n * 400 * 86_400)

    assert len(read_all(provider.read_window, start=T0 - 1500 * 86_400, end=T0 + 800 * 86_400)) == 4


def test_any_limit_stays_within_the_cap_and_empty_pages_end_nothing(server, provider):
    server.empty_pages = True
    for n in range(1100):
        add_turn(server, f"r{n}", T0 + n)

    assert len(latest(read_all(provider.read_window, limit=5000))) == 1100


def test_the_page_size_may_change_in_the_middle_of_a_read(server, provider):
    for n in range(100):
        add_turn(server, f"r{n}", T0 + n)

    first = provider.read_window(replace(HOUR, limit=25))
    second = provider.read_window(replace(HOUR, limit=12, cursor=first.cursor))
    rest = read_all(provider.read_window, limit=40, cursor=second.cursor)

    assert len(latest(first.records + second.records + rest)) == 100


def test_a_page_that_was_rate_limited_resumes_without_a_gap(server, provider):
    for n in range(30):
        add_turn(server, f"r{n}", T0 + n)
    first = provider.read_window(replace(HOUR, limit=10))
    server.fail_next(RATE_LIMITED)

    with pytest.raises(RateLimited):
        read_all(provider.read_window, limit=10, cursor=first.cursor)

    assert len(first.records + read_all(provider.read_window, limit=10, cursor=first.cursor)) == 30


def test_a_window_that_times_out_can_be_read_in_halves(server, provider):
    server.max_window_seconds = 1800
    add_turn(server, "a")
    add_turn(server, "b", T0 + 1800)

    with pytest.raises(ProviderOverloaded):
        provider.read_window(HOUR)

    halves = read_all(provider.read_window, end=T0 + 1800) + read_all(provider.read_window, start=T0 + 1800)
    assert {record["id"] for record in halves} == turn_ids(server, "a", "b")


def test_rows_sharing_a_start_time_end_in_their_newest_version_under_chaos(server, provider):
    for n in range(150):
        add_turn(server, f"r{n}", end=None)
        add_turn(server, f"r{n}", output="Done")
    server.chaos(0.5, seed=3)
    failures = []

    def persist(query):
        while True:
            try:
                return provider.read_window(query)
            except (ProviderUnavailable, RateLimited) as error:
                failures.append(error)

    records = read_all(persist, limit=12)

    assert failures
    assert [record["output"] for record in latest(records).values()] == ["Done"] * 150
    if (server.provider, provider.api_version) != ("langfuse", "v1"):
        assert any(record["output"] is None for record in records)


def test_characters_that_no_database_stores_are_replaced(server, provider):
    add_turn(server, "a", input={"text": "order\0 17"}, output="Thanks \ud83d", metadata={"k\0": "v"})

    [record] = read_all(provider.read_window)

    assert (record["input"], record["output"]) == ({"text": "order\ufffd 17"}, "Thanks \ufffd")
    assert record["metadata"]["k\ufffd"] == "v"


def test_a_message_that_only_looks_like_json_stays_text(server, provider):
    add_turn(server, "a", input="[urgent] {order}", output="true")

    [record] = read_all(provider.read_window)

    assert (record["input"], record["output"]) == ("[urgent] {order}", "true")


@pytest.mark.parametrize("bad", [b"[" * 300 + b"]" * 300, b"[" * 50_000 + b"]" * 50_000, b"NaN", b"1e999"], ids=len)
def test_a_row_that_cannot_be_decoded_is_kept_apart_from_its_page(server, provider, bad):
    for n in range(5):
        add_turn(server, f"r{n}", T0 + n, input='a "quoted" ] bracket', metadata={"x": "BAD" if n == 3 else "fine"})
    respond = server.respond

    def spoil(request):
        reply = respond(request)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        return Reply(body.replace(b'"BAD"', bad).replace(b"fine", b"f\xffne"), reply.status, reply.headers)

    server.respond = spoil

    records = read_all(provider.read_window, limit=3)

    readable = [record for record in records if "unreadable" not in record["native"]]
    assert {record["id"] for record in readable} == turn_ids(server, "r0", "r1", "r2", "r4")
    assert {record["metadata"]["x"] for record in readable} == {"f\ufffdne"}
    assert len(records) == 5


def test_changes_bring_a_row_that_was_finished_later(server, provider):
    now = time.time()
    add_turn(server, "a", now - 60, end=None)
    add_turn(server, "a", now - 60, output="Done")

    [record] = read_all(provider.read_changes, start=now - provider.change_overlap, end=time.time())

    assert record["output"] == "Done"


@pytest.mark.parametrize("prefix", ["t", "a/long? trace#id." * 10])
def test_whole_traces_are_looked_up_together_and_unfiltered(server, provider, prefix):
    for n in range(110):
        add_turn(server, f"{prefix}{n}", T0 + n)
        add_turn(server, f"c{n}", T0 + n, trace_id=f"{prefix}{n}", parent_id=f"{prefix}{n}", name="chat")
    ids = [server.native_id(f"{prefix}{n}") for n in range(99)]
    only_turns = [{"path": "span_attributes.name", "op": "eq", "values": ["turn"]}]

    records = read_all(partial(provider.read_traces, trace_ids=[*ids, "unknown"]), filters=only_turns)

    assert sorted(record["root_span_id"] for record in records) == sorted(ids * 2)
    if prefix == "t" and provider.api_version != "v1":
        assert len(server.requests) <= 2


def test_looking_up_no_traces_makes_no_request(server, provider):
    assert provider.read_traces(HOUR, []).records == []
    assert not server.requests


def test_scores_arrive_as_scorer_records_whatever_the_filters(server, provider):
    add_turn(server, "a")
    for n in range(120):
        server.add_score(trace_id="a", span_id="a", name=f"s{n}", value=n / 200, at=T0 + n)
    server.add_score(trace_id="a", name="liked", value=True, at=T0)
    server.add_score(trace_id="a", name="mood", value="calm", at=T0)
    server.add_score(trace_id="a", name="late", value=1, at=T0 + 4000)
    only_turns = [{"path": "span_attributes.name", "op": "eq", "values": ["turn"]}]

    records = read_all(provider.read_window, filters=only_turns) + read_all(provider.read_scores)

    scorers = [record for record in records if is_scorer(record)]
    scores = {name: value for record in scorers for name, value in record["scores"].items()}
    assert scores == {f"s{n}": n / 200 for n in range(120)} | {"liked": 1}
    assert {record["root_span_id"] for record in scorers} == {server.native_id("a")}

"""Records, traces and reads that cannot be handled cost nothing but themselves."""

import json
import random

import pytest

from apps.connections.providers import api as provider_api
from apps.conversations.models import Hold, Session
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports.mapping import outcomes, receipts
from apps.streams import traces
from tests.sources import Source, add_turn, backfill_is_complete, mapping, row, texts
from tests.standins.server import Reply
from tests.standins.tracing import SERVER_ERROR

TURNS = [{"path": "span_attributes.name", "op": "eq", "values": ["turn"]}]
ODD = [
    10**400,
    -(10**30),
    1e308,
    -1,
    0,
    1e-320,
    True,
    "",
    "0001-01-01T00:00:00+23:59",
    "9999-12-31T23:59:59-23:59",
    [],
    {},
]


def test_odd_numbers_and_times_cost_no_neighbour(api):
    def spoiled(value):
        yield {"created": value}
        yield {"created": None, "metrics": {"start": value, "end": value}}
        yield {"scores": {"helpful": value}, "_xact_id": value, "error": value, "span_parents": [value]}
        yield {"metadata": dict.fromkeys(["user_id", "session_id", "agent_version", "environment"], value)}

    odd = [row(f"odd{n}", session="odd", **fields) for n, fields in enumerate(f for one in ODD for f in spoiled(one))]
    source = Source(api)
    source.upload([row("a"), *odd, row("b", 1)])

    counts = source.activate(mapping()).counts()

    assert texts()[::2] == ["Question a", "Question b"]
    assert counts["imported"] + counts["held"] == len(odd) + 2


def test_the_longest_ids_fit_every_index(api):
    def wide(seed):
        return "".join(map(chr, random.Random(seed).choices(range(0x20000, 0x2A000), k=512)))

    rows = [row(wide(n), n, metadata={"user_id": wide(3), "session_id": wide(4)}, output=f"A{n}") for n in (1, 2)]
    source = Source(api)

    assert [source.upload(rows).json()["new_records"] for _ in range(2)] == [2, 0]
    source.activate(mapping())
    assert texts(wide(4))[1::2] == ["A1", "A2"]


@pytest.mark.parametrize(("module", "step"), [(outcomes, "map_records"), (receipts, "admit")])
def test_a_record_that_crashes_a_step_is_held_alone(api, monkeypatch, module, step):
    source = Source(api)
    source.upload([row(id, second) for second, id in enumerate(["a", "b", "poison", "c"])])
    source.activate(mapping(), work=False)
    real = getattr(module, step)

    def crashing(first, items, *rest, **options):
        if "poison" in str(items):
            raise OverflowError
        return real(first, items, *rest, **options)

    with monkeypatch.context() as patch:
        patch.setattr(module, step, crashing)
        source.work()
    assert texts()[::2] == ["Question a", "Question b", "Question c"]
    assert [(one["record_id"], one["errors"]) for one in source.held()] == [("poison", ["import_failed"])]

    source.change("POST", "retry-all")
    assert (source.counts(), source.status()["counts"]["messages"]) == ({"imported": 4}, 8)


def test_a_trace_too_large_for_memory_is_mapped_in_parts_with_its_root(api, monkeypatch):
    monkeypatch.setattr(traces, "MAX_TRACE_BYTES", 3_000)
    monkeypatch.setattr(traces, "PART_BYTES", 1_500)
    spans = [
        row(f"t{n}", n, root_span_id="chat", span_parents=["chat"], metadata={"session_id": "s1"}) for n in range(30)
    ]
    spans.insert(15, row("chat", span_attributes={"name": "app"}))
    source, real, sizes = Source(api), outcomes.map_records, []

    def watched(mapping, records, traces, **options):
        sizes.append(len(traces["chat"].records))
        return real(mapping, records, traces, **options)

    monkeypatch.setattr(outcomes, "map_records", watched)
    source.upload(spans)
    source.activate(mapping(user={"scope": "root", "path": "/metadata/user_id"})).change("POST", "reimport")

    assert texts()[::2] == [f"Question t{n}" for n in range(30)]
    assert source.counts() == {"imported": 30, "excluded": 1}
    assert max(sizes) < 8


@pytest.mark.parametrize("filters", [[], TURNS], ids=["in a window", "in a lookup"])
def test_a_row_too_large_for_any_page_costs_only_itself(api, server, now, later, monkeypatch, filters):
    server.clock, moment, ids = lambda: now - HOUR, now - 3 * DAY, list("abcdef")
    for id in ids[:3]:
        add_turn(server, id, moment, session=id)
    source = Source(api, server.connection_body, filters=filters).activate(mapping(), work=False)
    server.add_span(id="cc", trace_id="c", parent_id="c", name="step", start=moment, input="x" * 9_000)
    for id in ids[3:]:
        add_turn(server, id, moment, session=id)
    monkeypatch.setattr(provider_api, "MAX_REPLY_BYTES", 8_000)

    later(source, MINUTE, steps=3, until=backfill_is_complete)

    assert [texts(id) for id in ids] == [[f"Question {id}", f"Answer {id}"] for id in ids]
    assert {one["errors"][0] for one in source.held()} == {"unreadable_record"}
    assert source.status()["backfill"]["state"] == "complete"


def test_a_row_too_large_for_any_page_does_not_empty_the_sample(api, server, now, monkeypatch):
    for age, id in ((4, "a"), (3, "b"), (2, "huge"), (1, "c")):
        add_turn(server, id, now - age * MINUTE, input="x" * 9_000 if id == "huge" else "Hi")
    monkeypatch.setattr(provider_api, "MAX_REPLY_BYTES", 8_000)

    sample = Source(api, server.connection_body).sample()

    assert {record["output"] for record in sample["records"]} == {"Answer a", "Answer b", "Answer c", None}


@pytest.mark.parametrize("failure", [SERVER_ERROR, Reply({"message": "Bad query"}, 400)], ids=["500", "400"])
def test_a_trace_that_cannot_be_looked_up_holds_up_no_other(api, braintrust, now, later, failure):
    for id in ("a", "cursed", "b", "c"):
        add_turn(braintrust, id, now - MINUTE, session=id)
    source = Source(api, braintrust.connection_body, filters=TURNS).activate(mapping(), work=False)
    route = braintrust.route
    braintrust.route = lambda request: failure if b"cursed" in request.body else route(request)

    later(source, 2 * HOUR, steps=20, until=backfill_is_complete)
    assert source.counts() == {"imported": 3, "held": 1}
    assert source.held()[0]["errors"] == ["trace_incomplete"]
    assert source.status()["backfill"]["state"] == "complete"
    assert set(Session.objects.values_list("hold", flat=True)) == {Hold.NONE}

    braintrust.route = route
    later(source, 3 * HOUR)
    assert source.counts() == {"imported": 4}


def test_history_that_keeps_failing_does_not_stop_live_collection(api, braintrust, now, later):
    add_turn(braintrust, "old", now - MINUTE, session="old")
    source = Source(api, braintrust.connection_body).activate(mapping(), work=False)
    route = braintrust.route
    braintrust.route = lambda request: SERVER_ERROR if '"created"' in json.dumps(request.json()) else route(request)
    add_turn(braintrust, "live", now + 1)

    later(source, 2 * MINUTE, steps=4)

    assert texts() == ["Question live", "Answer live"]
    assert source.status()["backfill"]["state"] == "running"

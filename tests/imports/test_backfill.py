import re

import pytest

from apps.conversations.models import Hold, Session
from apps.core.times import DAY, HOUR, MINUTE, from_iso
from apps.imports.models import Source as StoredSource
from tests.sources import Source, add_turn, mapping, texts
from tests.standins.tracing import RATE_LIMITED_WITHOUT_HEADER


def holds():
    return dict(Session.objects.values_list("session_id", "hold"))


@pytest.fixture(autouse=True)
def written_long_ago(braintrust, now):
    """Otherwise the poll for changes would bring the history before the backfill does."""
    braintrust.clock = lambda: now - HOUR


@pytest.fixture
def limited(api, braintrust, now):
    """Three sessions of two turns each, newest first: a, b, and ten days earlier c."""
    for number, session in enumerate("aabb"):
        add_turn(braintrust, f"r{number}", now - HOUR * 2 - number * MINUTE, session=session)
    add_turn(braintrust, "r4", now - 10 * DAY, session="c")
    add_turn(braintrust, "r5", now - 10 * DAY - MINUTE, session="c")

    def start(limit):
        source = Source(api, braintrust.connection_body).activate(mapping(), work=False)
        StoredSource.objects.update(message_limit=limit)
        source.work()
        return source

    return start


def test_the_default_budget_is_five_thousand_messages(api, braintrust, now):
    for number in range(2600):
        add_turn(braintrust, f"r{number}", now - MINUTE - number, session=f"s{number // 2}")

    source = Source(api, braintrust.connection_body).activate(mapping())

    backfill = source.status()["backfill"]
    assert (backfill["state"], backfill["imported_messages"]) == ("limit_reached", 5000)
    assert source.counts() == {"imported": 2500, "pending": 100}


def test_a_record_goes_in_whole_and_the_session_it_cuts_short_is_incomplete(limited):
    source = limited(7)

    backfill = source.status()["backfill"]
    assert (backfill["state"], backfill["imported_messages"], backfill["required_total"]) == (
        "needs_higher_limit",
        6,
        8,
    )
    assert holds() == {"a": Hold.NONE, "b": Hold.INCOMPLETE}
    assert source.counts() == {"imported": 3, "pending": 1}


def test_a_higher_limit_carries_on_from_where_it_stopped(limited):
    source = limited(7)
    too_low = {"revision": source.status()["revision"], "message_limit": 6}
    assert source.refusal("PUT", f"{source.path}/backfill-limit", too_low) == (422, "limit_too_low")

    source.change("PUT", "backfill-limit", message_limit=10)
    assert source.status()["backfill"]["state"] == "limit_reached"
    assert holds() == {"a": Hold.NONE, "b": Hold.NONE, "c": Hold.INCOMPLETE}

    source.change("PUT", "backfill-limit", message_limit=None)
    assert source.status()["backfill"]["state"] == "complete"
    assert set(holds().values()) == {Hold.NONE}
    assert source.counts() == {"imported": 6}


def test_history_that_exactly_fills_the_budget_is_complete(limited):
    assert limited(12).status()["backfill"]["state"] == "complete"


def test_live_traffic_goes_on_past_the_limit(limited, braintrust, now, later):
    source = limited(2)

    braintrust.clock = lambda: now + 20
    add_turn(braintrust, "live", now + 20, session="new")
    later(source, MINUTE)

    assert texts("new") == ["Question live", "Answer live"]
    assert holds()["new"] == Hold.NONE
    assert source.status()["backfill"]["imported_messages"] == 2


def test_cancelling_keeps_what_was_imported_and_accounts_for_the_rest(limited, later):
    source = limited(7)

    assert source.operate("cancel_backfill")["backfill"]["state"] == "cancelled"
    later(source, HOUR)

    assert source.counts() == {"imported": 3, "excluded": 1}
    assert holds() == {"a": Hold.NONE, "b": Hold.INCOMPLETE}


def test_a_session_waits_only_while_the_backfill_may_extend_it(api, braintrust, now, later):
    add_turn(braintrust, "recent", now - 10 * MINUTE, session="recent")
    add_turn(braintrust, "edge", now - 20 * HOUR, session="edge")
    source = Source(api, braintrust.connection_body).activate(mapping(), work=False)
    route, stalled = braintrust.route, True

    def stall_beyond_a_day(request):
        bounds = re.findall(r"\d{4}-[\d-]+T[\d:.]+Z", request.body.decode())
        return RATE_LIMITED_WITHOUT_HEADER if stalled and bounds and from_iso(bounds[0]) < now - DAY else route(request)

    braintrust.route = stall_beyond_a_day
    source.work()
    assert holds() == {"recent": Hold.NONE, "edge": Hold.AWAITED}

    stalled = False
    later(source, MINUTE)
    assert holds() == {"recent": Hold.NONE, "edge": Hold.NONE}


def test_cancelling_while_paused_releases_the_sessions(api, braintrust, now):
    add_turn(braintrust, "a", now - 10 * MINUTE)
    source = Source(api, braintrust.connection_body).activate(mapping(), work=False)
    braintrust.fail_next(None, RATE_LIMITED_WITHOUT_HEADER)
    source.work()
    source.operate("pause")
    assert holds() == {"s1": Hold.AWAITED}

    source.operate("cancel_backfill")

    assert holds() == {"s1": Hold.NONE}


def test_turns_that_a_reimport_removes_go_back_to_the_budget(limited):
    source = limited(12)

    for definition in (mapping(rule={"when": [{"path": "/id", "values": ["r0"]}]}), mapping()):
        source.change("PUT", "active-mapping", mapping_revision=source.validate(definition))
        source.change("POST", "reimport")

    assert source.counts() == {"imported": 6}
    assert source.status()["backfill"]["imported_messages"] == 12


def test_a_session_that_one_source_cut_short_is_made_whole_by_another(api, limited, braintrust):
    first = limited(7)
    first.call("DELETE", first.connection_path, {"revision": 2, "lifecycle_revision": 2})
    assert holds()["b"] == Hold.INCOMPLETE

    Source(api, braintrust.connection_body).activate(mapping())

    assert holds() == dict.fromkeys("abc", Hold.NONE)


def test_a_held_record_retried_after_the_backfill_counts_against_its_limit(limited, braintrust, now):
    add_turn(braintrust, "stray", now - 3 * HOUR, session="b", output=None, metadata={"reply": "Found"})
    source = limited(12)
    repaired = mapping(output={"path": "/output", "fallback": "/metadata/reply"})
    source.change("PUT", "active-mapping", mapping_revision=source.validate(repaired))

    source.change("POST", "retry-all")
    assert (source.status()["backfill"]["state"], holds()["b"]) == ("limit_reached", Hold.INCOMPLETE)

    source.change("PUT", "backfill-limit", message_limit=14)
    assert (source.status()["backfill"]["state"], holds()["b"]) == ("complete", Hold.NONE)
    assert source.counts() == {"imported": 7}

"""Awkward traffic, through each provider and the whole import path."""

from apps.conversations.models import Message, Score, Session
from apps.core.times import DAY, HOUR, MINUTE
from tests.sources import Source, add_turn, backfill_is_complete, mapping, texts
from tests.standins.tracing import DROPPED, RATE_LIMITED_WITHOUT_HEADER, SERVER_ERROR


def test_nul_and_half_surrogates_are_replaced_and_cost_no_neighbour(api, server, now):
    add_turn(server, "a", now - 30, input="order\0 17", output="Thanks \ud83d", metadata={"k\0ey": "v"})
    add_turn(server, "b", now - 20)

    source = Source(api, server.connection_body).activate(mapping())

    assert texts() == ["order\ufffd 17", "Thanks \ufffd", "Question b", "Answer b"]
    assert source.status()["backfill"]["state"] == "complete"


def test_a_pointer_reaches_into_wrapped_input_and_a_number_stays_text(api, server, now):
    add_turn(server, "a", now - 30, input={"question": '{"looks": "like JSON"}'}, output="48213")

    Source(api, server.connection_body).activate(mapping(input="/input/question"))

    assert texts() == ['{"looks": "like JSON"}', "48213"]


def test_overlapping_pages_give_each_record_once_in_its_newest_version(api, server, now, later):
    for number in range(150):
        add_turn(server, f"r{number}", now - 30, session=f"s{number}", output="Draft")
    source = Source(api, server.connection_body)
    server.clock = lambda: now + 5
    for number in range(150):
        add_turn(server, f"r{number}", now - 30, session=f"s{number}", output="Final")
    source.activate(mapping(), work=False)
    server.chaos(0.5, seed=3)

    later(source, 10 * MINUTE, steps=20, until=backfill_is_complete)

    assert source.counts() == {"imported": 150}
    assert set(Message.objects.filter(role="Agent").values_list("content", flat=True)) == {"Final"}
    assert set(Session.objects.values_list("message_count", flat=True)) == {2}


def test_a_sync_waits_narrows_its_window_and_resumes_without_a_gap(api, server, now, later):
    for number in range(12):
        add_turn(server, f"r{number}", now - 30 - number * 4 * HOUR, session=f"s{number}")
    source = Source(api, server.connection_body).activate(mapping(), work=False, history_start=now - 2 * DAY)
    server.max_window_seconds = 10 * HOUR
    server.fail_next(None, RATE_LIMITED_WITHOUT_HEADER, SERVER_ERROR, DROPPED)

    source.work()
    waiting = source.status()
    asked = len(server.requests)
    later(source, 20)
    assert len(server.requests) == asked
    assert waiting["backfill"]["state"] == "running"
    assert waiting["provider_read"]["code"] == "provider_rate_limited"
    assert waiting["provider_read"]["waiting"] and waiting["provider_read"]["retry_at"] >= now + 30

    later(source, 5 * MINUTE, steps=30, until=backfill_is_complete)
    assert source.counts() == {"imported": 12}
    assert backfill_is_complete()


def test_an_unfinished_span_becomes_one_turn_when_it_ends(api, server, now, later):
    add_turn(server, "done", now - 60, session="other")
    add_turn(server, "a", now - 30, end=None, output=None)
    source = Source(api, server.connection_body).activate(mapping())
    assert source.counts() == {"imported": 1, "pending": 1}

    later(source, 5 * MINUTE)
    add_turn(server, "a", now - 30, end=now + 5 * MINUTE)
    later(source, MINUTE)

    assert source.counts() == {"imported": 2}
    assert texts() == ["Question a", "Answer a"]


def test_a_span_that_never_ends_is_held_after_an_hour_and_imported_if_it_does(api, polled, now, later):
    add_turn(polled, "done", now - 60, session="other")
    add_turn(polled, "a", now - 3 * DAY, end=None, output=None)
    source = Source(api, polled.connection_body).activate(mapping())

    later(source, HOUR + MINUTE, steps=3)
    assert source.counts() == {"imported": 1, "held": 1}

    add_turn(polled, "a", now - 3 * DAY)
    later(source, 2 * HOUR, steps=2)
    assert source.counts() == {"imported": 2}


def test_a_span_that_shows_up_late_is_found_and_takes_its_place(api, server, now, later):
    add_turn(server, "first", now - 60)
    source = Source(api, server.connection_body).activate(mapping())
    later(source, 4 * MINUTE)
    add_turn(server, "third", now + 3 * MINUTE)
    later(source, 20 * MINUTE, steps=4)
    revision = Session.objects.get().revision

    add_turn(server, "second", now + 2 * MINUTE)
    later(source, 15 * MINUTE, steps=3)

    assert texts()[::2] == ["Question first", "Question second", "Question third"]
    assert Session.objects.get().revision > revision


def test_a_span_that_shows_up_days_late_is_found(api, polled, now, later):
    add_turn(polled, "first", now - 60)
    source = Source(api, polled.connection_body).activate(mapping())
    later(source, 6 * DAY)

    add_turn(polled, "second", now + MINUTE)
    later(source, DAY + 7 * HOUR)

    assert texts()[::2] == ["Question first", "Question second"]


def test_a_missing_root_holds_only_the_records_that_read_from_it(api, server, now, later):
    server.add_span(id="root", trace_id="root", name="app", start=now - 50, end=now - 40, metadata={"who": "u9"})
    add_turn(server, "a", now - 45, trace_id="root", parent_id="root", metadata={"chat": "s1"})
    add_turn(server, "b", now - 30, trace_id="lost", parent_id="lost", metadata={"chat": "s2"})
    from_root = mapping(user={"scope": "root", "path": "/metadata/who"}, session="/metadata/chat")
    source = Source(api, server.connection_body).activate(from_root)

    later(source, HOUR + MINUTE, steps=2)
    [held] = source.held()
    assert "root" in held["errors"][0] and "root" in held["message"].lower()
    assert Session.objects.get().user_id == "u9"

    from_span = mapping(user="/metadata/chat", session="/metadata/chat")
    source.change("PUT", "active-mapping", mapping_revision=source.validate(from_span))
    source.change("POST", "retry-all")
    assert texts("s2") == ["Question b", "Answer b"]


def test_a_huge_image_is_no_obstacle_and_an_overlong_reply_is_held(api, braintrust, now):
    add_turn(braintrust, "a", now - 30, input={"text": "What is this?", "image": "A" * 6_000_000})
    add_turn(braintrust, "b", now - 20, input={"text": "Go on"}, output="x" * 100_001)

    source = Source(api, braintrust.connection_body).activate(mapping(input="/input/text"))

    assert texts() == ["What is this?", "Answer a"]
    assert "too_long" in source.held()[0]["errors"][0]
    assert len(source.send("GET", f"{source.path}/held").content) < 1_000


def test_a_trace_of_two_thousand_turns_is_one_session_in_order(api, braintrust, now):
    braintrust.add_span(id="root", trace_id="root", name="chat", start=now - 3000, end=now - 1)
    for number in range(2000):
        add_turn(braintrust, f"t{number}", now - 2500 + number, trace_id="root", parent_id="root")

    Source(api, braintrust.connection_body).activate(mapping())

    assert texts()[::2] == [f"Question t{number}" for number in range(2000)]


def test_ids_with_url_characters_are_stored_unchanged(api, server, now):
    add_turn(server, "a", now - 30, session="eu/chat #4?x=50%", user="shop/ana maria")

    Source(api, server.connection_body).activate(mapping())

    assert Session.objects.values_list("user_id", "session_id").get() == ("shop/ana maria", "eu/chat #4?x=50%")


def test_feedback_that_comes_days_later_reaches_its_turn(api, server, now, later):
    add_turn(server, "a", now - 3 * DAY)
    source = Source(api, server.connection_body).activate(mapping())
    revision = Session.objects.get().revision

    later(source, MINUTE)
    server.add_score(trace_id="a", span_id="a", name="helpful", value=0.5)
    later(source, 5 * MINUTE)

    assert Score.objects.values_list("name", "value").get() == ("helpful", 0.5)
    assert Session.objects.get().revision == revision
    assert source.counts() == {"imported": 1}

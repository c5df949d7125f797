"""Histories and message events, in the order in which providers and their exports give them: newest first."""

import pytest

from apps.conversations.models import Hold, Message, Session
from apps.core.times import HOUR, MINUTE
from apps.imports.mapping import arrivals
from tests.sources import Source, add_turn, backfill_is_complete, mapping, row, texts
from tests.standins.tracing import RATE_LIMITED_WITHOUT_HEADER

HISTORY = {"turn_layout": "history_append", "messages_path": "/input", "history_unbranched": True}
EVENTS = {"turn_layout": "message_event", "history_unbranched": True}
SAID = ["yes", "Shall I?", "yes", "Done.", "Thanks", "Welcome."]


def message(number):
    return {"role": "assistant" if number % 2 else "user", "content": SAID[number]}


def history(turns, **fields):
    return row(f"h{turns}", turns, input=[message(number) for number in range(2 * turns)], **fields)


def event(number):
    return {"user_id": "u1", "session_id": "s1", "message_sequence": number, "message": message(number)}


@pytest.fixture
def histories(api):
    source = Source(api)
    source.upload([history(3), history(2), history(1), row("plain", session="s2", span_attributes={"name": "plain"})])
    return source.activate(mapping(rule=HISTORY))


def test_histories_make_one_conversation_through_updates_and_a_reimport(histories):
    histories.upload([history(2, tags=["seen"]), history(3, metrics={"end": 1_772_359_400})])
    histories.change("POST", "reimport")

    assert texts() == SAID
    assert histories.counts() == {"imported": 1, "replayed": 2, "excluded": 1}
    assert histories.status()["counts"]["messages"] == 6


@pytest.mark.parametrize(("kept", "length"), [([], 0), (["h1"], 2), (["h3"], 6)])
def test_a_reimport_removes_what_only_the_dropped_histories_said(histories, kept, length):
    chosen = mapping(rule=HISTORY | {"when": [{"path": "/id", "op": "in", "values": [*kept, "none"]}]})
    chosen["rules"] += mapping(rule={"name": "Plain", "when": [{"path": "/id", "values": ["plain"]}]})["rules"]

    histories.change("PUT", "active-mapping", mapping_revision=histories.validate(chosen))
    histories.change("POST", "reimport")

    assert texts() == SAID[:length]
    assert histories.status()["counts"]["messages"] == Message.objects.count()


def test_events_of_a_file_are_not_late_for_lying_in_another_batch(api, monkeypatch):
    monkeypatch.setattr(arrivals, "BATCH_RECORDS", 2)
    source = Source(api)
    source.upload([row(f"e{number}", number, metadata=event(number)) for number in (5, 4, 3, 1, 0)])

    assert source.activate(mapping(rule=EVENTS)).counts() == {"imported": 5}
    assert texts() == SAID[:2] + SAID[3:]


def test_events_are_not_late_because_the_backfill_is_slow(api, braintrust, now, later):
    braintrust.clock = lambda: now - HOUR
    for number in (0, 1, 3, 4, 5):
        add_turn(braintrust, f"e{number}", now - HOUR - 2 * MINUTE + number * MINUTE, metadata=event(number))
    source = Source(api, braintrust.connection_body).activate(mapping(rule=EVENTS), work=False)
    braintrust.fail_next(None, RATE_LIMITED_WITHOUT_HEADER, RATE_LIMITED_WITHOUT_HEADER)

    later(source, 10 * MINUTE, steps=10, until=backfill_is_complete)

    assert source.counts() == {"imported": 5}
    assert texts() == SAID[:2] + SAID[3:]
    assert (source.status()["backfill"]["state"], Session.objects.get().hold) == ("complete", Hold.NONE)

import time

import pytest

from apps.conversations.models import Message
from apps.mappings.services import draft_mapping, save_mapping
from apps.streams.models import InboxRecord, State, Stream
from tests.portal.sources.traffic import add_conversations, add_turn


def save_validated(change):
    stream = Stream.objects.get()
    mapping = draft_mapping(stream)
    change(mapping.definition)
    save_mapping(stream, expected_revision=mapping.revision, definition=mapping.definition, validated=True)


def read_reply_elsewhere(definition):
    definition["rules"][0]["fields"]["output"]["fallback"] = "/metadata/reply"


def held_ids():
    return list(InboxRecord.objects.filter(state=State.HELD).order_by("id").values_list("pk", flat=True))


@pytest.fixture
def source(review, braintrust):
    """Two turns imported, 52 with their reply in another place, and one without a session."""
    add_conversations(braintrust, 1)
    page = review(braintrust)
    for number in range(52):
        add_turn(braintrust, f"odd-{number}", at=time.time() - 999 + number, session="odd", answer=None, reply="Found")
    add_turn(braintrust, "anonymous", at=time.time() - 500, session=None, user_id="someone")
    save_validated(lambda definition: definition["rules"][0]["fields"]["session"].update(fallback=""))
    return page.reload().press("Activate").after_work()


def test_held_records_are_grouped_by_reason_with_evidence_and_a_way_to_the_editor(source, visit):
    assert "No agent's reply52 held" in source.text and "No session id1 held" in source.text
    assert source.links["Fix the mapping, then retry all"].endswith("/editor?reason=missing_output")
    assert "53 held" in visit().text

    evidence = source.follow("anonymous")

    assert '"user_id": "someone"' in evidence.text and "find_order anonymous-tool" in evidence.text


def test_lists_of_records_are_paged_within_a_reason(source):
    first = source.follow("No agent's reply")
    second = first.follow("Next page")
    excluded = source.follow("No rule applies")

    listed = [label for page in (first, second) for label in page.links if label.startswith(("odd-", "anonymous"))]
    assert sorted(listed) == sorted(f"odd-{number}" for number in range(52))
    assert "Next page" not in second.links
    assert "50 of 55" in excluded.text and "Preview a retry" not in excluded.buttons


def test_fix_the_mapping_then_retry_all_of_one_reason(source):
    save_validated(read_reply_elsewhere)

    dialog = source.reload().press("Use revision 3").follow("Retry these")
    retrying = dialog.press("Retry records")
    done = retrying.after_work()

    assert "Retry 52 held records?" in dialog.text and "late" not in dialog.text
    assert "Retrying held records 0 of 52" in retrying.text and retrying.is_polling
    assert (done.counts()["imported"], done.counts()["held"]) == (54, 1)
    assert "Retried 52 records" in done.text and not done.is_polling


def test_chosen_records_are_retried_as_their_preview_showed(source):
    listed, ids = source.follow("No agent's reply"), held_ids()
    chosen = list(InboxRecord.objects.filter(external_id__in=["odd-0", "anonymous"]).values_list("pk", flat=True))
    before = listed.press("Preview a retry", record=chosen)
    save_validated(read_reply_elsewhere)
    source.reload().press("Use revision 3")

    refreshed = before.press("Retry 2 records")
    assert before.counts() == {"ready": 0, "held": 2, "excluded": 0}
    assert "Someone else changed this source" in refreshed.text and "AgentFound" in refreshed.text
    assert held_ids() == ids

    assert "Retried: 1 ready, 1 still held" in refreshed.press("Retry 2 records").text
    assert len(held_ids()) == 52
    assert "not among this source's held records" in refreshed.press("Retry 2 records").text
    assert "Tick the records" in listed.press("Preview a retry").text


def test_reimport_maps_everything_again_without_the_provider(running, braintrust):
    save_validated(lambda definition: definition["rules"][0]["fields"]["output"].update(path="/metadata/session_id"))
    braintrust.requests.clear()

    page = running.reload().press("Use revision 2").follow("Re-import").press("Re-import records")

    assert "Re-importing 0 of 12" in page.text
    assert "Re-imported 12 records" in page.after_work().text
    assert set(Message.objects.filter(role="Agent").values_list("content", flat=True)) == {
        f"chat-{n}" for n in range(3)
    }
    assert not braintrust.requests


@pytest.fixture
def late(review, braintrust, clock):
    """A source of one message a record, whose second message came after its third."""

    def say(sequence, text):
        metadata = {"user_id": "u", "session_id": "s", "sequence": sequence}
        at, message = time.time() - 1, {"role": "user", "content": text}
        braintrust.add_span(id=text, trace_id=text, start=at, end=at, input=message, metadata=metadata)

    def read_events(definition):
        rule = definition["rules"][0]
        rule.update(turn_layout="message_event", event_message_path="/input", event_sequence_path="/metadata/sequence")
        rule.update(event_settle_seconds=0)

    say(0, "first")
    say(2, "third")
    page = review(braintrust)
    save_validated(read_events)
    page = page.reload().press("Activate").after_work()
    clock.shift(60)
    page.after_work()
    say(1, "second")
    clock.shift(60)
    return page.after_work()


def test_late_messages_are_appended_only_when_confirmed(late):
    unconfirmed = late.follow("Retry all").press("Retry records").after_work()
    assert unconfirmed.counts()["held"] == 1

    unconfirmed.follow("Retry all").press("Retry records", append_late="on").after_work()

    said = Message.objects.order_by(*Message.IN_ORDER).values_list("content", flat=True)
    assert list(said) == ["first", "third", "second"]


def test_the_preview_of_a_late_message_offers_appending(late, visit):
    path = f"/{Stream.objects.get().pk}/retry?record={held_ids()[0]}"

    plain, appending = visit(path), visit(f"{path}&append_late=on")

    assert plain.counts()["held"] == 1 and "Add late messages at the end" in plain.text
    assert "Retried: 1 ready" in appending.press("Retry 1 record").text

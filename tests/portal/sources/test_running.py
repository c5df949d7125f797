import re
import time

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.connections.models import Connection
from apps.conversations.models import Session
from apps.imports.models import Source
from apps.streams.models import InboxRecord, Stream
from tests.portal.sources.traffic import add_conversations
from tests.standins.server import Reply


def test_pause_resume_disable_and_enable(running, braintrust, clock):
    paused = running.press("Pause source")
    add_conversations(braintrust, 1, turns=1, prefix="meanwhile", newest=time.time() + 1)
    clock.shift(60)
    assert paused.after_work().counts()["imported"] == 6
    resumed = paused.press("Resume source").after_work()
    assert resumed.counts()["imported"] == 7

    confirmation = resumed.follow("Disable source")
    assert Source.objects.get().state == "active"
    disabled = confirmation.press("Disable source")
    assert "Pause source" not in disabled.buttons
    assert "Pause source" in disabled.press("Enable source").buttons


def test_a_stale_page_explains_that_someone_else_changed_the_source(running):
    filters, deletion = running.follow("Change filters"), running.follow("Delete source")
    running.press("Pause source").press("Resume source")

    paused = running.press("Pause source")
    filtered = filters.press("Save filters", path_0="tags", values_0="typed")
    deleted = deletion.press("Delete source")

    assert all("Someone else changed this source" in page.text for page in (paused, filtered, deleted))
    assert (filtered.status, filtered.value_of("Save filters", "values_0")) == (409, "typed")
    assert (Source.objects.get().state, Stream.objects.get().filters) == ("active", [])


@pytest.fixture
def at_limit(review, braintrust):
    add_conversations(braintrust, 5)
    page = review(braintrust).press("Activate")
    Source.objects.update(message_limit=4)
    return page.after_work()


def test_the_history_limit_is_raised_and_then_lifted(at_limit, visit):
    counts = at_limit.counts()
    assert "History stopped at its limit" in at_limit.text and "4 of at most 4 messages" in at_limit.text
    assert counts.pop("read") == sum(counts.values()) and counts["pending"] == 8
    assert not at_limit.is_polling
    assert "History limit reached" in visit().text

    form = at_limit.follow("Raise limit")
    assert "at least 4" in form.press("Save limit", message_limit="3").error_of("message_limit")
    assert "or choose no limit" in form.press("Save limit", message_limit="").error_of("message_limit")
    raised = form.press("Save limit").after_work()
    assert raised.counts()["imported"] == 4
    lifted = raised.follow("Raise limit").press("Save limit", unlimited="on").after_work()
    assert lifted.counts()["imported"] == 10 and "History is complete" in lifted.text


def test_cancelling_history_keeps_what_was_imported(at_limit):
    page = at_limit.follow("Cancel history import").press("Cancel history import")

    assert "History was cancelled" in page.text and "Raise limit" not in page.links
    assert (page.counts()["imported"], page.counts()["pending"]) == (2, 0)


def test_a_rate_limit_is_named_with_the_next_try_and_history_shows_how_far_it_got(review, braintrust, visit):
    add_conversations(braintrust, 3)
    page = review(braintrust).press("Activate")
    braintrust.fail_next(None, None, Reply({}, 429, {"Retry-After": "600"}))

    limited = page.after_work().poll()

    assert re.search(r"Rate limited\..* The next try is at [\d:]+ UTC, in \d+ minutes\.", limited.text)
    assert "Reading history · read back to" in limited.text
    assert limited.is_polling and "<html" not in limited.html
    assert "Rate limited" in visit().text


def test_a_stalled_worker_is_named(running, worker, visit):
    worker.seen_at = time.time() - 600
    worker.save()

    for page in (running.reload(), visit()):
        assert "No worker is running" in page.text and "seen 10 minutes ago" in page.text


def test_a_revoked_key_is_named_and_replaced(running, braintrust, clock):
    old, braintrust.api_key = braintrust.api_key, "sk-second"
    clock.shift(60)

    refused = running.after_work()
    form = refused.follow("Change key or address")
    wrong = form.press("Replace key", api_key="sk-mistyped")
    assert "Key refused" in refused.text and "refused the key" in wrong.error_of("api_key")
    assert not re.search(f"{old}|sk-mistyped", form.html + wrong.html)
    assert Connection.objects.get().api_key == old

    assert "Following new traffic" in wrong.press("Replace key", api_key="sk-second").after_work().text


def test_changing_one_filter_leaves_the_others_as_they_were(running):
    exotic = {"path": "metadata.note", "op": "in", "values": [" padded ", ""]}
    Stream.objects.update(filters=[exotic, {"path": "tags", "op": "exists", "values": []}])

    page = running.follow("Change filters").press("Save filters", op_1="in", values_1="a\r\nb")

    assert Stream.objects.get().filters == [exotic, {"path": "tags", "op": "in", "values": ["a", "b"]}]
    assert "tags is “a” or “b”" in page.text


def test_deleting_counts_what_goes_and_what_stays(running):
    dialog = running.follow("Delete source")
    assert "12 stored records" in dialog.text and "3 conversations with 12 messages" in dialog.text
    assert "only copy" not in dialog.text

    dialog.press("Delete source")

    assert (Connection.objects.count(), InboxRecord.objects.count(), Session.objects.count()) == (0, 0, 3)


def test_deleting_uploaded_records_warns_that_they_may_be_the_only_copy(start):
    log = b'{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}'

    dialog = start("file").press("Upload", file=SimpleUploadedFile("chat.jsonl", log)).follow("Delete draft")

    assert "may be the only copy" in dialog.text

import json
import re
import time
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import unquote

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.conversations.models import Message, Session
from apps.core.times import DAY
from apps.imports.models import Source
from apps.mappings.services import draft_mapping, save_mapping
from apps.streams.models import Stream
from tests.connections.providers.support import SERVERS
from tests.portal.sources.traffic import QUESTIONS, add_conversations, add_turn
from tests.standins.server import Reply

TRACES = Path(__file__).parents[2] / "data" / "traces"
AMBIGUOUS = (
    b"session_id,user_id,timestamp,role,content\ns,u,01/02/2026 10:00,user,Hi\ns,u,01/02/2026 10:01,assistant,Hello\n"
)


def recording(folder, name):
    return SimpleUploadedFile(name, (TRACES / folder / name).read_bytes())


@pytest.mark.parametrize("provider", ["braintrust", "langfuse", "langsmith"])
def test_connect_see_your_conversations_and_activate(provider, allow, connect):
    with SERVERS[provider]() as server:
        add_conversations(allow(server), 3)
        waiting = connect(server)
        sampled = waiting.after_work()
        review = sampled.press("Review conversations")
        importing = review.press("Activate")
        done = importing.after_work()

    assert waiting.is_polling and not waiting.moves_on
    assert sampled.moves_on and not sampled.is_polling
    assert review.counts() == {"ready": 6, "held": 0, "excluded": 6}
    assert f"Session chat-0 User {QUESTIONS[0][0]} Agent find_order {QUESTIONS[0][1]} User" in review.text
    assert "User's message /input" in review.text
    assert importing.is_polling and not done.is_polling
    assert done.counts() == {"read": 12, "imported": 6, "replayed": 0, "pending": 0, "held": 0, "excluded": 6}
    assert "History is complete" in done.text
    assert Session.objects.count() == 3
    assert server.api_key not in waiting.html + review.html + done.html


def test_a_draft_resumes_at_the_step_that_it_has_reached(connect, braintrust, visit, clock):
    add_conversations(braintrust, 1)

    def resumed():
        return visit().follow("Finish setup").path.rpartition("/")[2]

    sample = connect(braintrust)
    assert resumed() == "sample"
    assert visit(f"/{Stream.objects.get().pk}/activate").path == sample.path
    review = sample.after_work().press("Review conversations")
    assert resumed() == "review"
    clock.shift(2 * DAY)
    assert "There is no recent sample" in review.reload().text
    review.reload().press("Take sample").after_work().press("Review conversations").press("Choose history")
    assert resumed() == "activate"


def test_looking_at_a_draft_writes_nothing_and_asks_the_provider_nothing(connect, braintrust, visit):
    add_conversations(braintrust, 1)
    sample = connect(braintrust).after_work()
    stream = Stream.objects.get()
    paths = [f"/{stream.pk}{step}" for step in ("", "/sample", "/review", "/activate")]
    paths += [f"/connections/{stream.connection_id}/{page}" for page in ("traffic", "credentials", "delete")]
    braintrust.requests.clear()

    for _ in ("before the proposal", "after it"):
        with CaptureQueriesContext(connection) as queries:
            assert {visit(path).status for path in paths} == {200}
        assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
        sample.press("Review conversations")

    assert not braintrust.requests


def test_an_empty_sample_offers_another_window(connect, braintrust):
    add_conversations(braintrust, 1, newest=time.time() - 100 * DAY)

    empty = connect(braintrust).after_work()
    backwards = empty.press("Take sample", start="2026-02-01", end="2026-01-01")
    half = empty.press("Take sample", end="")
    extreme = empty.press("Take sample", start="0001-01-01", end="9999-12-31")
    found = empty.press("Take sample", start=date.today() - timedelta(120)).after_work()

    assert "Nothing was found in this window" in empty.text and not empty.moves_on
    assert "before it ends" in backwards.error_of("start")
    assert half.error_of("end") == "Give both dates."
    assert "1970" in extreme.error_of("start")
    assert found.press("Review conversations").counts()["ready"] == 2


def test_a_sample_names_what_it_waits_for_and_why_it_failed(connect, braintrust, worker, clock):
    page = connect(braintrust)
    braintrust.fail_next(None, Reply({}, 429, {"Retry-After": "90"}), Reply({}, 401))

    limited = page.after_work()
    assert re.search(r"rate limit was reached\. The next try is at [\d:]+ UTC, in \d+ s", limited.text)
    assert (limited.text.count("Empty"), limited.text.count("Waiting")) == (1, 6)
    worker.delete()
    assert "No worker is running" in page.poll().text
    clock.shift(100)
    failed = page.after_work()
    assert "The sample could not be read" in failed.text and "refused the key" in failed.text
    assert not failed.is_polling


def test_a_new_sample_never_replaces_an_edited_mapping_unasked(review, braintrust):
    add_conversations(braintrust, 1)
    page, stream = review(braintrust), Stream.objects.get()
    proposed = draft_mapping(stream)
    proposed.definition["rules"][0]["fields"]["output"]["path"] = "/nothing"
    save_mapping(stream, expected_revision=1, definition=proposed.definition, rule_evidence=proposed.rule_evidence)

    stale = page.press("Activate")
    kept = page.follow("Sample").press("Take sample").after_work().press("Review conversations")
    replaced = kept.press("Propose a new mapping")

    assert "Someone else changed this mapping" in stale.text
    assert kept.counts()["held"] == 2 and "Activate" not in kept.buttons
    assert kept.links["See examples"].endswith("/editor?reason=missing_output")
    assert replaced.counts()["ready"] == 2 and "Propose a new mapping" not in replaced.buttons


@pytest.mark.parametrize(
    ("typed", "sessions", "limit"),
    [
        ({}, {"recent"}, 5_000),
        ({"history": "all"}, {"recent", "older", "oldest"}, None),
        ({"history": "dates", "start": 120, "end": 90}, {"older"}, 5_000),
        ({"history": "dates", "start": 120, "unlimited": "on"}, {"recent", "older"}, None),
        ({"history": "none"}, set(), None),
    ],
)
def test_the_chosen_history_is_imported(review, braintrust, typed, sessions, limit):
    for name, days in {"recent": 1, "older": 100, "oldest": 2_000}.items():
        add_turn(braintrust, name, at=time.time() - days * DAY, session=name)
    days = {name: date.today() - timedelta(typed[name]) for name in typed.keys() & {"start", "end"}}

    review(braintrust).press("Choose history").press("Activate", **typed | days).after_work()

    assert set(Session.objects.values_list("session_id", flat=True)) == sessions
    assert Source.objects.get().message_limit == limit


def test_history_in_the_future_is_refused_and_a_second_click_changes_nothing(review, braintrust):
    add_conversations(braintrust, 1)
    page = review(braintrust).press("Choose history")

    refused = page.press("Activate", history="dates", start="2999-01-01")
    first, activated = page.press("Activate"), Source.objects.values().get()
    second = page.press("Activate", history="all")

    assert "not after today" in refused.error_of("start")
    assert (second.status, second.path) == (200, first.path)
    assert Source.objects.values().get() == activated


def test_markup_and_any_script_appear_as_typed(review, braintrust):
    typed = "<script>alert(1)</script> costs $5 and $6 {{ 7 }} مرحبا"
    add_turn(braintrust, "<i>id</i>", at=time.time() - 600, session="<b>s</b>", question=typed, answer=typed)
    add_turn(braintrust, "<u>held</u>", at=time.time() - 500, session="<b>s</b>", question=typed, answer=None)

    page = review(braintrust)
    source = page.press("Activate").after_work()
    held = source.follow("No agent's reply")

    for shown in (page, held, held.follow("<u>held</u>")):
        assert typed in shown.text
    assert not re.search("<script>|<[biu]>", page.html + source.html + held.html)


def push(client, page, spans=None):
    """Sends a recording as an exporter with the page's settings would."""
    settings = dict(re.findall(r"OTEL_EXPORTER_OTLP_TRACES_(\w+)=(\S+?)(?:\n|</pre>)", page.html))
    body = spans or json.loads((TRACES / "langfuse-observe" / "otlp.json").read_text())
    headers = dict([unquote(settings["HEADERS"]).split("=")])
    return client.post(settings["ENDPOINT"], body, content_type="application/json", headers=headers).status_code


def test_an_exporter_is_set_up_from_the_page_which_shows_its_token_once(start, client):
    page = start("otel")
    token = Stream.objects.get().connection.api_key

    assert "Waiting for spans" in page.text and page.is_polling
    assert token in page.text and token not in page.reload().html
    assert push(client, page) == 200
    arrived = page.poll()
    assert arrived.moves_on
    done = arrived.press("Review conversations").press("Activate").after_work()
    assert done.counts()["imported"] == Message.objects.filter(role="User").count() > 0

    renewed = done.follow("Make a new token").press("Make new token")
    assert (push(client, page), push(client, renewed), push(client, renewed.reload())) == (401, 200, 401)


def test_the_wizard_waits_for_a_trace_to_end(start, client):
    page = start("otel")
    child = {"traceId": "a" * 32, "spanId": "b" * 16, "parentSpanId": "c" * 16, "startTimeUnixNano": "1" + "0" * 18}

    push(client, page, {"resourceSpans": [{"scopeSpans": [{"spans": [child]}]}]})

    assert "1 span received" in page.poll().text
    assert page.poll().is_polling and not page.poll().moves_on


@pytest.mark.parametrize("folder", ["braintrust-traced", "braintrust-session-trace"])
def test_an_upload_is_reviewed_as_it_will_be_imported_and_adds_nothing_twice(start, folder):
    review = start("file").press("Upload", file=recording(folder, "braintrust.jsonl"))
    done = review.press("Activate").after_work()
    again = done.press("Upload", file=recording(folder, "braintrust.jsonl")).after_work()

    assert re.search(r"braintrust\.jsonl ?Braintrust", review.text)
    assert len(re.findall('<li class="by-', review.html)) == Message.objects.count() > 0
    assert ", 0 new" in again.text
    assert again.counts() == done.counts()


def test_an_ambiguous_date_asks_for_the_order(start):
    page = start("file")

    asked = page.press("Upload", file=SimpleUploadedFile("chats.csv", AMBIGUOUS))
    review = asked.press("Upload", file=SimpleUploadedFile("chats.csv", AMBIGUOUS), date_order="month-first")

    assert "date_order" not in page.html
    assert "could have the day or the month first" in asked.error_of("date_order") and "--date" not in asked.text
    assert "2 Jan 2026, 10:00 UTC" in review.text
    assert "read as UTC" in review.text


def test_a_refused_file_is_named_and_costs_the_others_nothing(start):
    files = [SimpleUploadedFile("notes.txt", b"Dear diary"), recording("braintrust-traced", "braintrust.jsonl")]
    page = start("file")

    refused = page.press("Upload", file=files)

    assert page.press("Upload").error_of("file") == "Choose at least one file."
    assert refused.error_of("file").startswith("notes.txt: The format of the file was not recognised.")
    assert refused.press("Review conversations").counts()["ready"] > 0

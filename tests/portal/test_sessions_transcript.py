import re
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.conversations.models import Session
from apps.core.background import run_due_work
from apps.evaluation.configuration import update_settings
from apps.evaluation.models import Verdict
from apps.llm.services import settings_of
from apps.portal.templatetags.session_pages import indented
from tests.evaluation.conftest import model  # noqa: F401
from tests.evaluation.data import MONDAY, outcomes, rule, store, turn
from tests.sources import Source, add_turn, mapping
from tests.standins.langfuse import LangfuseStandIn
from tests.standins.model import error

pytestmark = pytest.mark.usefixtures("project")
with_model = pytest.mark.usefixtures("model")

CALL = {"name": "refund", "arguments": '{"id":1.10}', "result": "", "error": "Timed out"}


def url(session, end=""):
    return f"/p/support/sessions/{session.pk}{end}"


def texts(response):
    return [line.message.content for line in response.context["lines"]]


def test_a_long_session_comes_in_parts_that_join_up(portal, project):
    session = store(project, *(turn("s", MONDAY + n, f"q{n}", f"a{n}") for n in range(100)))
    response = portal.get(url(session))
    seen = texts(response)
    assert len(seen) == 60
    while later := response.context["later"]:
        response = portal.get(url(session), {"message": later["id"], "side": "later"}, headers={"HX-Request": "true"})
        assert response.context["earlier"] is None
        seen += texts(response)

    assert seen == [f"{side}{n}" for n in range(100) for side in "qa"]
    assert "<mark>q77</mark>" in portal.get(url(session), {"q": "q77"}).text


def test_a_very_long_message_is_cut_until_it_is_asked_for(portal, project):
    session = store(project, turn("s", answer="word " * 19_000 + "THE END", tool_calls=(CALL,) * 200))

    page = portal.get(url(session)).text
    whole = portal.get(re.search(r'href="([^"]*/messages/[^"]*)"', page)[1]).text

    assert len(page) < 40_000 and "THE END" not in page
    assert "THE END" in whole and whole.count('class="aside tool"') == 200


def test_json_is_laid_out_unless_it_is_nested_too_deeply():
    assert indented('{"a":[1]}') == '{\n  "a": [\n    1\n  ]\n}'
    assert indented(deep := "[" * 1_400 + "]" * 1_400) == deep


def test_previous_and_next_stay_within_the_filtered_list(portal, project):
    for number, name in enumerate(["eu/chat #4?x=50%", "between", "newer"]):
        outcomes(project, name, number % 2, 1 - number % 2, at=MONDAY + number)
    older, newer = Session.objects.filter(outcome__is_success=False).order_by("dated_at")

    def step(session, way):
        return portal.get(url(session, f"/{way}?verdict=failure&q=order"), follow=True)

    assert (step(newer, "next").context["session"], step(older, "previous").context["session"]) == (older, newer)
    last = step(older, "next")
    assert last.context["session"] == older and "This is the last session" in last.text
    assert last.context["address"].filters == {"verdict": "failure", "q": "order"}


def test_grading_shows_the_verdict_what_it_cost_and_what_the_judge_saw(portal, project, model):  # noqa: F811
    session = store(project, turn("s", time.time(), "It is broken <b>", tool_calls=(CALL,)))
    assert "may not be over" in portal.get(url(session)).text

    page = portal.post(url(session, "/grade"), follow=True).text

    verdict = Verdict.objects.get()
    assert "Graded." in page and verdict.failure_reason in page and "Shortened" not in page
    assert f"{verdict.call.input_tokens:,} tokens in" in page and "&quot;id&quot;: 1.10" in page
    assert portal.get(url(session, f"/calls/{verdict.call_id}")).context["call"].prompt.endswith(model.calls[0].user)
    assert "its verdict stands" in portal.post(url(session, "/grade"), follow=True).text
    assert len(model.calls) == 1

    store(project, turn("s", time.time() + 1))
    assert "The messages have changed since" in portal.get(url(session)).text
    assert "Other verdicts (1)" in portal.post(url(session, "/grade"), follow=True).text


def test_a_session_picked_from_outside_the_sample_is_graded_but_enters_no_rate(portal, project, model):  # noqa: F811
    picked = store(project, turn("s", MONDAY, "It is broken"))
    update_settings(project.pk, sampling_rate=picked.draw / 2)
    run_due_work()

    page = portal.post(url(picked, "/grade"), follow=True).text
    portal.post(url(picked, "/grade"))

    assert "in no rate" in page and Verdict.objects.get().failure_reason in page and len(model.calls) == 1
    overview = portal.get("/p/support/?range=all").context["overview"]
    assert (overview.figures.n, overview.coverage.states["not_sampled"]) == (0, 1)

    update_settings(project.pk, sampling_rate=1.0)
    run_due_work()
    assert portal.get("/p/support/?range=all").context["overview"].figures.n == 1


def test_a_failed_grade_gives_the_reason_and_no_verdict(portal, project, model):  # noqa: F811
    session = store(project, turn("s"))
    model.answer = lambda call: error(401, "No.")

    page = portal.post(url(session, "/grade"), follow=True)

    assert "Not graded." in page.text and "does not count as a failure" in page.text
    assert page.text.count(Session.objects.get().assessment.error_message.split("'")[0]) == 2
    assert page.context["verdict"] is None


@with_model
def test_a_shortened_transcript_is_marked(portal, project):
    chosen = settings_of(project)
    chosen.context_limit = 4_096
    chosen.save()
    session = store(project, *(turn("s", MONDAY + number, answer="word " * 500) for number in range(20)))

    assert ">Shortened</span>" in portal.post(url(session, "/grade"), follow=True).text


def test_a_session_without_a_verdict_says_why(portal, project, request):
    session = store(project, turn("s"))
    assert "No model is set" in (page := portal.get(url(session)).text) and "Grade now" not in page

    request.getfixturevalue("model")
    assert "waiting for the judge" in portal.get(url(session)).text
    update_settings(project.pk, sampling_rate=0.0)
    run_due_work()
    assert "outside the share" in portal.get(url(session)).text
    awaited = store(project, turn("awaited"), awaited=True)
    assert "may still be imported" in (page := portal.get(url(awaited)).text) and "Grade now" not in page


def test_a_turn_links_to_its_trace_at_the_provider(portal, api, project, allow):
    with LangfuseStandIn() as langfuse:
        add_turn(allow(langfuse), "first", time.time() - 60)
        Source(api, langfuse.connection_body).activate(mapping())
    imported = Session.objects.get()

    link = re.search(r'href="([^"]*/trace)"', portal.get(url(imported)).text)[1]

    target = portal.get(link)["Location"]
    assert target.startswith(langfuse.url) and target.endswith(f"/traces/{imported.turns.get().trace_id}")


@with_model
def test_queries_do_not_grow_with_messages(portal, project):
    counts = []
    for size in (1, 12):
        reply = {"shadow": "Soon.", "tool_calls": (CALL,), "scores": {"csat": 1.0}, "trace_id": "t"}
        turns = [
            turn(f"s{size}", MONDAY + n, learnings=(rule(f"r{n}", text="Be brief."),), **reply) for n in range(size)
        ]
        session = store(project, *turns)
        run_due_work()
        with CaptureQueriesContext(connection) as queries:
            page = portal.get(url(session))
        counts.append(len(queries))
        replies = page.context["lines"][1::2]
        assert all(line.comparison.lean is not None and line.uses[0].verdict and line.scores for line in replies)

    assert counts[0] == counts[1]

import csv
import html
import io
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.core.background import Lane, run_due_work
from apps.core.times import DAY
from apps.evaluation.figures.scope import Scope
from apps.evaluation.outcomes.export import export_sessions
from apps.portal.demo.services import ensure_demo
from apps.portal.links import sessions_url
from apps.projects.models import Member
from apps.projects.services import create_project
from apps.search.finding import FRESH_CHANGES
from tests.evaluation.data import MONDAY, outcomes, store, turn

LIST = "/p/support/sessions"


def names(response):
    return [session.session_id for session, *_ in response.context["rows"]]


def download(portal, kind, **query):
    return b"".join(portal.get(f"{LIST}.{kind}", query).streaming_content).decode()


def test_older_and_newer_walk_the_list_and_keep_its_filters(portal, project):
    store(project, *(turn(f"s{number}", MONDAY + number // 2, source="web") for number in range(120)), turn("other"))
    pages = [portal.get(LIST, {"source": "web"})]
    while older := pages[-1].context["older"]:
        pages.append(portal.get(f"{LIST}?{older}"))

    assert [name for page in pages for name in names(page)] == [f"s{number}" for number in reversed(range(120))]
    for later, earlier in zip(pages[1:], pages, strict=False):
        back = portal.get(f"{LIST}?{later.context['newer']}")
        assert (names(back), back.context["newer"]) == (names(earlier), earlier.context["newer"])
    assert "120 sessions" in portal.get(f"{LIST}/count", {"source": "web"}).text


def test_a_chip_removes_only_its_own_filter(portal, project):
    store(project, turn("s"))

    chips = portal.get(f"{LIST}?from=2026-03-02&to=2026-03-08&source=a&source=b&corrections=5&q=x").context["chips"]

    dates = "from=2026-03-02&q=x&to=2026-03-08"
    assert chips == [
        ("Dates", "2–8 Mar 2026 UTC", "q=x&source=a&source=b&corrections=5"),
        ("Source", "a", f"{dates}&source=b&corrections=5"),
        ("Source", "b", f"{dates}&source=a&corrections=5"),
        ("Corrections", "5+", f"{dates}&source=a&source=b"),
    ]


def test_the_empty_source_and_version_of_a_figure_are_understood(portal, project):
    store(project, turn("plain"), turn("labelled", source="web", agent_version="1"))

    assert names(portal.get(sessions_url(Scope(project, MONDAY, MONDAY + DAY, [""], "")))) == ["plain"]


def test_every_link_from_the_dashboard_is_understood_and_its_counts_hold(portal, member):
    Member.objects.create(project=ensure_demo(per_day=8), user=member, role="owner")
    links = re.findall(r'href="/p/demo/sessions\?([^"]*)"[^>]*>([^<]*)', portal.get("/p/demo/", follow=True).text)
    by_shape = {re.sub(r"\d{4}-\d\d-\d\d|learning=\d+", "", query): (query, text) for query, text in links}
    counts = {query: text for query, text in links if "state=" in query and text.isdigit()}
    assert len(by_shape) > 10 and counts

    for query, _ in by_shape.values():
        address = portal.get(f"/p/demo/sessions/choices?{html.unescape(query)}").context["address"]
        assert address.filters.keys() == set(re.findall(r"(\w+)=", query)), query
    for query, text in counts.items():
        assert portal.get(f"/p/demo/sessions/count?{html.unescape(query)}").context["total"] == int(text)


def test_each_emptiness_is_named(portal, project):
    assert "No sessions yet" in portal.get(LIST, {"q": "x"}).text
    store(project, turn("s"))
    assert "none within these filters" in portal.get(LIST, {"verdict": "failure"}).text
    assert "has every word of" in portal.get(LIST, {"q": "zebra"}).text
    assert "passes over punctuation" in portal.get(LIST, {"q": "?!"}).text
    assert "No older sessions" in portal.get(LIST, {"cursor": "1.0_1"}).text


def test_a_search_says_when_indexing_is_behind(portal, api, project):
    store(project, *(turn(f"s{number}") for number in range(FRESH_CHANGES + 1)))

    for behind in (True, False):
        assert ("Indexing is behind" in portal.get(LIST, {"q": "order"}).text) == behind
        assert api.get("/api/sessions", {"q": "order"}).json()["search_is_behind"] == behind
        run_due_work(Lane.LOCAL)


def test_a_result_shows_where_it_matched(portal, project):
    call = {"name": "pay", "arguments": "", "result": "", "error": "<b>Refund</b> failed"}
    store(project, turn("said", answer="filler " * 50 + "a refund."), turn("called", tool_calls=(call,)))

    page = portal.get(LIST, {"q": "refund"}).text

    assert "…filler filler filler filler filler a <mark>refund</mark>." in page
    assert "&lt;b&gt;<mark>Refund</mark>&lt;/b&gt; failed" in page


def test_unreadable_parameters_are_named_and_never_crash_or_widen_an_export(portal, project):
    session = store(project, turn("s"))
    parameters = "from to source version verdict failure_type escalated corrections learning judge state holdout"
    for value in ("\0", "-1", "9" * 30, "é" * 2_000, "0001-01-01", "9999-12-31", "1e308_1", "-1e308_0", "²"):
        for name in (*parameters.split(), "q", "cursor", "before", "message"):
            assert portal.get(LIST, {"q": "order", name: value}).status_code == 200, (name, value)
        everything = dict.fromkeys((*parameters.split(), "q", "cursor", "message", "side"), value)
        for path in ("/count", "/choices", f"/{session.pk}", f"/{session.pk}/next"):
            assert portal.get(LIST + path, everything, follow=True).status_code == 200, (path, value)

    assert "The filter <code>from</code> was left out." in portal.get(LIST, {"from": "soon"}).text
    assert portal.get(f"{LIST}.csv", {"from": "soon"}).status_code == 400


def test_csv_is_safe_in_a_spreadsheet_and_leaves_the_unknown_blank(portal, project):
    outcomes(project, "=cmd", 0, 1, question=' @SUM(1), "x"\r\n退款', user="-1", result={"failure_reason": "+1"})
    store(project, turn("waiting", MONDAY + 1), turn("old", MONDAY - DAY))

    text = download(portal, "csv", **{"from": "2026-03-02"})

    waiting, failed = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
    assert text.startswith("\ufeff")
    assert [failed[name] for name in ("session_id", "user_id", "opening", "failure_reason", "verdict", "date")] == [
        *("'=cmd-0", "'-1", '\' @SUM(1), "x"\r\n退款', "'+1", "failure", "2026-03-02T00:00:00Z")
    ]
    assert [waiting[name] for name in ("state", "verdict", "corrections", "escalated")] == ["no_model", "", "", ""]


def test_json_lines_are_those_of_the_export_command(portal, project):
    outcomes(project, "refund", 1, 1, question="Refund?")
    store(project, turn("other"), turn("refund-old", MONDAY - 90 * DAY))

    lines = [json.loads(line) for line in download(portal, "jsonl", q="refund").splitlines()]

    assert lines == [line for line in export_sessions(project.pk) if line["session_id"] != "other"]
    assert len(lines) == 3


@pytest.mark.parametrize("path", ["", "?q=order", "?verdict=any", "/choices", ".csv"])
def test_queries_do_not_grow_with_rows(portal, project, path):
    counts = []
    for name, size in (("few", 1), ("many", 20)):
        outcomes(project, name, size, size)
        store(project, *(turn(f"{name}-open-{number}") for number in range(size)))
        with CaptureQueriesContext(connection) as queries:
            portal.get(LIST + path).getvalue()
        counts.append(len(queries))

    assert counts[1] <= counts[0]


def test_another_projects_sessions_are_out_of_reach(portal):
    theirs = store(create_project(name="Other"), turn("theirs"))

    paths = [f"/p/other/sessions{end}" for end in ("", ".csv", ".jsonl", "/count", "/choices", f"/{theirs.pk}")]
    paths += [f"{LIST}/{theirs.pk}{end}" for end in ("", "/next", f"/messages/{theirs.messages.first().pk}")]
    assert {portal.get(path).status_code for path in paths} == {404}
    assert portal.post(f"{LIST}/{theirs.pk}/grade").status_code == 404

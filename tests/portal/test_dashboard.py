import re
import time

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.core.times import DAY, from_iso
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from tests.evaluation.data import MONDAY, outcomes, rule, store, turn
from tests.portal.pages import ODD, Page, crowd, days_ago, listed

URL = "/p/support/"
WEEK = {"from": "2026-03-02", "to": "2026-03-08"}
# A count on its own, in a histogram's bar, before a share, or in a bucket of the trend.
COUNT = re.compile(
    r"^(\d+)(?: sessions| resolutions| failed)?$|(\d+) sessions?, with| (\d+) \d+%$|\(\d+ of (\d+)\); 95"
)


def dashboard(portal, **query):
    return Page(portal.get(URL, query))


def rate(page):
    return page.one(data_testid="success-rate").text


def test_an_empty_project_shows_the_way_to_a_first_verdict_and_no_rate(portal):
    page = dashboard(portal)

    assert page.one("li", aria_current="step").text.startswith("Connect your traces")
    assert "%" not in page.text


def test_without_a_model_conversations_are_shown_with_the_ways_to_get_verdicts(portal, project):
    store(project, turn("s", time.time() - DAY, "Is the lamp in stock?"))

    page = dashboard(portal)

    assert page.one("li", aria_current="step").text.startswith("Choose how to get verdicts No model is set")
    assert "/api/evaluations/results" in page.one(id="report-outcomes").text
    assert "Is the lamp in stock?" in page.text
    assert not page.all(data_testid="success-rate")


@pytest.mark.parametrize(
    ("before", "now", "headline"),
    [
        ((60, 40), (85, 15), "The agent is getting better"),
        ((85, 15), (60, 40), "The agent is getting worse"),
        ((6, 4), (9, 1), "Too early to tell"),
        ((299, 1), (298, 2), "The agent is holding steady"),
        (None, (5, 5), "Too early to tell"),
        ((5, 5), None, "Too early to tell"),
    ],
)
def test_the_answer_claims_no_more_than_the_figures_show(portal, project, before, now, headline):
    for name, counts, at in (("before", before, days_ago(7)), ("now", now, days_ago(6))):
        if counts:
            outcomes(project, name, *counts, at=at)

    page = dashboard(portal, range="30d")

    assert page.one(id="answer").text == headline
    success = page.all("li", cls="tile")[0].text
    assert ("No baseline" in success, "– No data" in success) == (before is None, now is None)


def test_uneven_days_add_up_by_session_and_an_empty_day_is_a_gap(portal, project):
    outcomes(project, "monday", 1)
    outcomes(project, "wednesday", 50, 50, at=MONDAY + 2 * DAY)

    page = dashboard(portal, **WEEK)

    assert rate(page) == "50.5%"
    assert "51 of 101" in page.one(cls="overall").text
    assert [bucket["aria-label"].split(";")[0] for bucket in page.all(cls="bucket")] == [
        "2 Mar 2026, UTC",
        "4 Mar 2026, UTC",
    ]
    assert not any(path["d"] for path in page.all("path", cls="line"))
    assert "3 Mar 2026, UTC – – No data" in page.text


def test_the_chart_and_its_link_put_a_session_on_its_utc_day(portal, project):
    outcomes(project, "late", 1, at=from_iso("2026-03-01T23:30:00-08:00"))

    bucket = dashboard(portal, **{"from": "2026-02-25", "to": "2026-03-05"}).one(cls="bucket")

    assert bucket["aria-label"].startswith("2 Mar 2026, UTC;")
    assert [row["session_id"] for row in listed(portal, bucket["href"])] == ["late-0"]


def test_a_week_that_the_range_cuts_is_partial_and_opens_only_its_own_days(portal, project):
    for day in (0, 4, 7):
        outcomes(project, f"day{day}", 1, at=MONDAY + day * DAY)

    page = dashboard(portal, bucket="week", **{"from": "2026-03-04", "to": "2026-03-15"})

    cut, whole = page.all(cls="bucket")
    assert cut["aria-label"].startswith("4–8 Mar 2026, UTC (partial);")
    assert whole["aria-label"].startswith("9–15 Mar 2026, UTC;")
    assert [row["session_id"] for row in listed(portal, cut["href"])] == ["day4-0"]
    assert page.one("path", cls="partial")["d"]


@pytest.mark.parametrize("age", [10, 400, -30])
def test_sessions_far_from_today_do_not_look_like_an_empty_project(portal, project, age):
    outcomes(project, "old", 3, 1, at=days_ago(age))

    page = dashboard(portal)

    assert rate(page) == rate(dashboard(portal, range="all")) == "75.0%"
    assert "up to the newest one" in page.text
    assert "has sessions on other dates" in dashboard(portal, range="7d").text


def test_filters_narrow_the_figures_and_the_empty_source_can_be_chosen(portal, project):
    outcomes(project, "a", 1, 3, source="web", agent_version="v1")
    outcomes(project, "b", 4, source="web", agent_version="v2", at=MONDAY + DAY)
    outcomes(project, "c", 1, 1, source="", agent_version="v2", at=MONDAY + DAY)

    assert rate(dashboard(portal, source="web", **WEEK)) == "62.5%"
    assert rate(dashboard(portal, source="web", version="v1", **WEEK)) == "25.0%"
    assert rate(dashboard(portal, source="(none)", **WEEK)) == "50.0%"
    assert dashboard(portal, **WEEK).one(cls="caption").text == "v2"
    assert "No session matches these filters" in dashboard(portal, source="other", **WEEK).text


def test_the_holdout_is_a_baseline_and_not_part_of_the_rate(portal, project):
    update_settings(project.pk, holdout_sources=["control"])
    outcomes(project, "served", 3, 1, source="web")
    outcomes(project, "held", 1, 3, source="control")

    page = dashboard(portal, **WEEK)

    assert rate(page) == "75.0%"
    assert "Holdout 25.0% (1 of 4)" in page.one(cls="bucket")["aria-label"]


def test_a_popular_harmful_rule_is_shown_as_harmful(portal, project):
    outcomes(project, "popular", 120, 80, learnings=(rule("popular"),))
    outcomes(project, "rare", 29, 1, learnings=(rule("rare"),))
    outcomes(project, "plain", 45, 5)

    rules = dashboard(portal, **WEEK).one(aria_labelledby="rules-title").text

    assert re.search(r"Rule rare 97% 66% \+30.7 pts, good news Rule popular 60% 92% −32.5 pts, bad news", rules)


def test_source_sets_are_compared_but_not_tested_when_they_overlap(portal, project):
    outcomes(project, "web", 45, 5, source="web")
    outcomes(project, "app", 35, 15, source="app")
    outcomes(project, "mail", 20, 30, source="mail")

    def sets(a, b):
        return dashboard(portal, a=a, b=b, **WEEK).one(id="sets").text

    assert "Success 80.0% 40.0% +40.0 pts, good news" in sets(["web", "app"], ["mail"])
    assert "Success 90.0% 65.0% +25.0 pts not clear" in sets(["web"], ["web", "mail"])
    assert "Success 90.0% – –" in sets(["web"], [])


def test_every_count_opens_exactly_its_sessions(portal, project):
    crowd(project, 150, kinds=4, days=10)
    learning = project.learnings.first()

    counts = {}
    for url in (f"{URL}?range=30d&bucket=week", f"{URL}learnings", f"{URL}learnings/{learning.pk}"):
        for link in Page(portal.get(url)).all("a"):
            if found := "/sessions?" in link["href"] and COUNT.search(link["aria-label"] or link.text):
                counts[link["href"]] = int(found[found.lastindex])

    assert len(counts) > 50
    assert all(any(f"&{name}=" in url for url in counts) for name in ("without_learning", "without_failure_type"))
    assert {url: len(listed(portal, url)) for url in counts} == counts


def figure_pages(project):
    learning = project.learnings.exclude(title="").first()
    return [URL, f"{URL}shadow-replies", f"{URL}learnings", f"{URL}learnings/{learning.pk}"]


def test_text_from_traces_stays_text(portal, project):
    crowd(project, 100, kinds=4)

    for url in figure_pages(project):
        page = Page(portal.get(url))
        assert ODD in page.text
        assert all(script["src"].startswith("/static/") for script in page.all("script"))
        assert not [name for each in page.elements for name in each.attributes if re.match("style$|on", name)]


def test_queries_do_not_grow_with_rows(portal, project):
    def queries():
        refresh_rollups(project.pk)
        counts = []
        for url in figure_pages(project):
            with CaptureQueriesContext(connection) as captured:
                portal.get(url)
            counts.append(len(captured))
        return counts

    crowd(project, 40, kinds=3, days=3)
    few = queries()
    crowd(project, 300, kinds=30, days=28, first=40)

    assert queries() == few


BAD_QUERIES = [
    "from=yesterday&to=2026-13-45&range=forever&bucket=hour&metric=joy&page=-1&result=x&sort=x&finding=x",
    "from=0001-01-01&to=9999-12-31",
    "from=1970-01-01&to=9999-01-01&bucket=day",
    "from=9999-12-23",
    "to=1970-01-01&page=99999999999999999999999",
    "from=2026-03-08&to=2026-03-02",
    "source=%00&version=%00&a=%00&b=%ff&q=%00",
    "source=%ED%A0%BD&a=&b=&range=all&range=7d&page=%C2%B2",
]


@pytest.mark.parametrize("query", BAD_QUERIES)
def test_a_bad_address_still_gives_a_page(portal, project, query):
    crowd(project, 20, kinds=3)

    for url in (*figure_pages(project), f"{URL}regenerate"):
        assert portal.get(f"{url}?{query}").status_code == 200, url


def test_what_could_not_be_read_is_named(portal, project):
    outcomes(project, "a", 1)

    assert "ignored, for: from, metric." in dashboard(portal, **{"from": "soon", "metric": "joy"}).text

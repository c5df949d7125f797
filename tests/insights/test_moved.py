import pytest

from apps.core.background import run_due_work
from apps.core.times import DAY
from apps.evaluation.configuration import update_settings
from apps.evaluation.models import RegenerateJob
from apps.insights.moved import comparison
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.evaluation.answers import FAILURE, SUCCESS
from tests.evaluation.data import MONDAY, outcomes, store, turn
from tests.portal.pages import ODD, Page, listed

ROUTE, PAGE, DASHBOARD = "/api/insights/what-moved", "/p/support/what-moved", "/p/support/"
NEXT_MONDAY = MONDAY + 7 * DAY
WEEK = {"from": "2026-03-09", "to": "2026-03-15"}


def moved(api, **query):
    response = api.get(ROUTE, WEEK | query)
    assert response.status_code == 200, response.content
    return response.json()


def parts(answer):
    return [(round(answer[name]["pp"], 6), answer[name]["certainty"]) for name in ("mix", "agent", "judge")]


def headline(portal, url):
    return Page(portal.get(url, WEEK)).one(id="answer").text


def test_a_shift_in_traffic_is_not_held_against_the_agent_and_every_number_opens_its_sessions(project, api, portal):
    timeouts = {"failure_type": "system_error"}
    outcomes(project, "a", 72, 8, source="web")
    outcomes(project, "b", 8, 12, source=ODD, result=timeouts)
    outcomes(project, "c", 18, 2, source="web", at=NEXT_MONDAY)
    outcomes(project, "d", 32, 48, source=ODD, at=NEXT_MONDAY, result=timeouts)
    outcomes(project, "held out", 0, 20, source="web", at=NEXT_MONDAY, holdout=True)

    answer = moved(api)
    assert (answer["before"]["percent"], answer["after"]["percent"]) == (80, 50)
    assert parts(answer) == [(-30, "probably_real"), (0, "too_early_to_tell"), (0, "no_change")]
    assert [(t["failure_type"], round(t["contribution"]["pp"])) for t in answer["failure_types"]] == [
        ("system_error", -36),
        ("unspecified", 6),
    ]
    assert moved(api_client(create_project(name="Other")))["obstacle"] == "no_verdicts"

    dashboard = Page(portal.get(DASHBOARD, WEEK))
    [link] = [link for link in dashboard.all("a") if link.text == "What moved it"]
    page = Page(portal.get(link["href"]))
    assert dashboard.one(id="answer").text == page.one(id="answer").text == "The traffic mix moved the rate"
    assert ODD in page.text and not [script for script in page.all("script") if script.text]
    counts = [link for link in page.all("a", cls="count") if "sessions" in link["title"]]
    assert len(counts) == 12
    for link in counts:
        assert len(listed(portal, link["href"])) == int(link["title"].split()[0]), link["title"]


def test_a_regression_that_easier_traffic_hides_is_still_found(project, api, portal):
    outcomes(project, "a", 45, 5, source="web")
    outcomes(project, "b", 75, 75, source="email")
    outcomes(project, "c", 105, 45, source="web", at=NEXT_MONDAY)
    outcomes(project, "d", 15, 35, source="email", at=NEXT_MONDAY)

    assert parts(moved(api))[:2] == [(20, "probably_real"), (-20, "probably_real")]
    assert headline(portal, DASHBOARD) == "The agent is getting worse"


def test_two_versions_are_compared_over_the_same_days(project, api, portal):
    outcomes(project, "a", 20, 20, agent_version="", at=NEXT_MONDAY)
    outcomes(project, "b", 38, 2, agent_version="v2", at=NEXT_MONDAY + DAY)

    answer = moved(api, before_version="(none)", version="v2")
    assert parts(answer) == [(0, "no_change"), (45, "probably_real"), (0, "no_change")]
    page = Page(portal.get(PAGE, {"compare": "versions"}))
    assert page.one(id="answer").text == "The agent got better"
    assert [option.text for option in page.all("option") if "selected" in option.attributes] == ["(none)", "v2"]


def test_sides_without_a_source_in_common_blame_nobody(project, api, portal):
    outcomes(project, "a", 19, 1, source="web")
    outcomes(project, "b", 5, 15, source="email", at=NEXT_MONDAY)

    answer = moved(api)
    assert (answer["obstacle"], answer["agent"], answer["mix"]) == ("no_shared_sources", None, None)
    assert headline(portal, PAGE) == "Traffic and agent cannot be told apart"
    assert headline(portal, DASHBOARD) == "Too early to tell"


def test_a_rubric_edit_is_told_from_the_agent_once_a_sample_is_judged_again(project, api, portal, model, monkeypatch):
    monkeypatch.setattr(comparison, "SAMPLE_SIZE", 30)
    model.answer = lambda call: FAILURE if "Be strict" in call.system else SUCCESS
    store(project, *(turn(f"old{number}") for number in range(45)))
    run_due_work()
    update_settings(project.pk, success_definition="Be strict.")
    store(project, *(turn(f"new{number}", NEXT_MONDAY) for number in range(12)))
    run_due_work()

    answer = moved(api)
    assert (answer["obstacle"], answer["agent"], answer["judge"]) == ("judges_not_compared", None, None)
    assert (answer["agent_and_judge"]["pp"], answer["sample_size"]) == (-100, 30)
    page = Page(portal.get(PAGE, WEEK))
    assert page.one(id="answer").text == "Judge and agent cannot be told apart"
    assert page.one("button", cls="primary").text == "Judge 30 sessions again"

    query = "?from=2026-03-09&to=2026-03-15"
    started = api.post(f"{ROUTE}/judge-sample{query}")
    assert (started.status_code, started.json()["total"]) == (202, 30)
    assert "is still running" in portal.post(PAGE + query, follow=True).text
    run_due_work()

    answer = moved(api)
    assert answer["judged_twice"] == 30
    assert parts(answer) == [(0, "no_change"), (0, "too_early_to_tell"), (round(-100 / 3, 6), "probably_real")]
    assert headline(portal, PAGE) == headline(portal, DASHBOARD) == "The judge moved the rate"
    portal.post(PAGE + query)
    assert RegenerateJob.objects.get(status="running").sampled_count == 15


def test_reported_outcomes_are_not_compared_with_a_judges(project, api, portal, model):
    store(project, *(turn(f"judged{number}") for number in range(12)))
    run_due_work()
    outcomes(project, "reported", 2, 10, at=NEXT_MONDAY)

    assert moved(api)["obstacle"] == "judges_not_compared"
    assert "A reported outcome is never judged again" in portal.get(PAGE, WEEK).text
    refused = api.post(f"{ROUTE}/judge-sample?to=2026-03-15")
    assert (refused.status_code, refused.json()["detail"]["code"]) == (409, "nothing_to_judge")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({"before_from": "2026-03-01", "before_to": "2026-03-09"}, "share sessions"),
        ({"before_version": "v1", "version": "v1"}, "share sessions"),
        ({"before_version": "v1"}, "needed together"),
        ({"before_from": "2026-03-02", "before_to": "2026-03-01"}, "before the first"),
        ({"from": "0001-01-01"}, "from 1970"),
        ({"to": "9999-12-31"}, "from 1970"),
        ({"to": "soon"}, "wrong format"),
        ({"versoin": "v1"}, "Unknown parameter"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(api, portal, query, words):
    refused = api.get(ROUTE, WEEK | query)

    assert refused.status_code == 422 and words in refused.text
    assert words in Page(portal.get(PAGE, WEEK | query)).one("p", cls="notice").text


def test_the_widest_dates_can_be_asked_for(api, portal):
    query = {"from": "1970-01-01", "to": "9998-12-31"}

    assert moved(api, **query)["total"] is None
    assert Page(portal.get(PAGE, query)).one(id="answer").text == "Nothing to compare"

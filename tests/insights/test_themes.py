import json

import pytest

from apps.core.background import run_due_work
from apps.core.times import DAY, HOUR
from apps.evaluation.configuration import update_settings
from apps.evaluation.outcomes.reported import report_outcomes
from apps.evaluation.pauses import current_pause
from apps.insights.models import Grouping, Theme
from apps.insights.themes import backlog
from apps.insights.themes.grouping import REST, start_over
from apps.insights.themes.question import MOST_THEMES
from apps.llm.services import model_for, settings_of
from apps.portal.demo.services import ensure_demo
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.evaluation.answers import evidence, in_threads
from tests.evaluation.data import MONDAY, outcomes, store, turn
from tests.portal.pages import ODD, Page, listed
from tests.standins.model import error

ROUTE, PAGE = "/api/insights/themes", "/p/support/themes"
DATES = {"from": "2026-03-02", "to": "2026-03-15"}
NEXT_MONDAY = MONDAY + 7 * DAY


def by_first_word(call):
    names = {line["reason"]: line["text"].split(":")[0] for line in evidence(call) if "reason" in line}
    return {
        "new_themes": [{"name": name, "description": f"About {name}."} for name in dict.fromkeys(names.values())],
        "assignments": [{"reason": number, "theme": name} for number, name in names.items()],
    }


@pytest.fixture
def model(model):
    model.answer = by_first_word
    return model


def fail(project, name, n, *, at=MONDAY, **fields):
    ids = [f"{name}{at}{fields}-{number}" for number in range(n)]
    store(project, *(turn(id, at, **fields) for id in ids))
    reasons = [{"session_id": id, "is_success": False, "failure_reason": f"{name}: case {id}"} for id in ids]
    report_outcomes(project.pk, reasons)
    return ids


def themes(api, **query):
    return api.get(ROUTE, DATES | query).json()


def counts(api, **query):
    return {theme["name"]: theme["count"] for theme in themes(api, **query)["themes"]}


def later(clock, seconds=REST + 1):
    clock.shift(seconds)
    run_due_work()


def test_themes_stay_from_week_to_week_with_a_count_a_trend_and_examples(project, api, portal, model, clock):
    fail(project, "Refunds", 3, source="web")
    fail(project, ODD, 17, source="email")
    outcomes(project, "fine", 20)
    run_due_work()
    first = dict(Theme.objects.values_list("name", "pk"))
    fail(project, "REFUNDS.", 22, at=NEXT_MONDAY, source="web")
    fail(project, "Logins", 2, at=NEXT_MONDAY, source="web")
    fail(project, "Refunds", 5, at=NEXT_MONDAY, holdout=True)
    outcomes(project, "good", 16, at=NEXT_MONDAY)
    later(clock)

    assert {line.get("theme") for line in evidence(model.calls[1])} == {"Refunds", ODD, None}
    assert ODD not in model.calls[1].system and len(model.calls) == 2
    assert counts(api) == {"Refunds": 25, ODD: 17, "Logins": 2}
    assert counts(api, source="email") == {ODD: 17}
    refunds = themes(api)["themes"][0]
    assert refunds["theme"] == first["Refunds"]
    assert (refunds["change"]["pp"], refunds["change"]["certainty"]) == (pytest.approx(55 - 7.5), "probably_real")
    assert [(day["day"], day["count"]) for day in refunds["days"]] == [("2026-03-02", 3), ("2026-03-09", 22)]
    assert [example["reason"].split(":")[0] for example in refunds["examples"]] == ["REFUNDS.", "REFUNDS.", "Refunds"]
    assert len(api.get("/api/sessions", {"theme": refunds["theme"]}).json()["results"]) == 25
    other = api_client(create_project(name="Other"))
    assert not counts(other) and not other.get("/api/sessions", {"theme": refunds["theme"]}).json()["results"]

    page = Page(portal.get(PAGE, DATES))
    assert [len(listed(portal, link["href"])) for link in page.all("a", cls="figure")] == [25, 17, 2]
    assert page.one(id="theme-2").text == ODD
    assert "Theme" in Page(portal.get(page.all("a", cls="figure")[0]["href"])).all(cls="chip")[-1].text
    assert ODD in Page(portal.get("/p/support/", DATES)).one("table", cls="themes").text


def test_without_a_model_failures_are_grouped_by_type(project, api, portal):
    assert "No session in this range has a verdict" in portal.get(PAGE).text
    outcomes(project, "a", 5, 3, result={"failure_type": "wrong_tool", "failure_reason": "It searched the web."})
    outcomes(project, "b", 0, 1, at=NEXT_MONDAY)
    run_due_work()

    answer = themes(api)
    assert (answer["grouped_by"], counts(api)) == ("failure_type", {"wrong_tool": 3, "unspecified": 1})
    assert [example["reason"] for example in answer["themes"][0]["examples"]] == ["It searched the web."]
    page = Page(portal.get(PAGE, DATES))
    assert [len(listed(portal, link["href"])) for link in page.all("a", cls="figure")] == [3, 1]
    assert api.post(f"{ROUTE}/start-over").json()["detail"]["code"] == "no_model"


def test_a_few_failures_wait_and_one_that_no_longer_counts_leaves_its_theme(project, api, model, clock):
    ids = fail(project, "Refunds", 19)
    later(clock, 2 * HOUR)
    assert not model.calls

    fail(project, "Logins", 1)
    later(clock)
    report_outcomes(project.pk, [{"session_id": ids[0], "is_success": False, "failure_reason": "Logins: after all"}])
    later(clock)
    assert counts(api) == {"Refunds": 18, "Logins": 1}

    later(clock, HOUR)
    assert counts(api) == {"Refunds": 18, "Logins": 2} and len(model.calls) == 2


def test_failures_that_gain_a_reason_later_are_grouped(project, api, model, clock):
    outcomes(project, "bare", 0, 20)
    run_due_work()
    reasons = [{"session_id": f"bare-{n}", "is_success": False, "failure_reason": "Refunds: late"} for n in range(20)]
    report_outcomes(project.pk, reasons)
    later(clock, DAY)

    assert counts(api) == {"Refunds": 20}
    assert len(evidence(model.calls[0])) == 1


def test_new_themes_are_capped_until_old_ones_have_gone_quiet(project, api, model, clock):
    for run in range(4):
        for number in range(10):
            fail(project, f"Kind {run}{number}", 2)
        later(clock)

    assert len(counts(api)) == MOST_THEMES + 1
    assert list(counts(api).items())[-1] == (Theme.OTHER, 80 - 2 * MOST_THEMES)
    fail(project, "Fresh", 20, at=MONDAY + 40 * DAY)
    later(clock)
    assert counts(api, to="2026-04-30")["Fresh"] == 20


def test_a_busy_day_is_sampled_and_its_rates_allow_for_that(project, api, portal, model, clock, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_PER_DAY", 20)
    fail(project, "Morning", 40)
    run_due_work()
    fail(project, "Evening", 40, at=MONDAY + 20 * HOUR)
    outcomes(project, "fine", 80)
    later(clock)
    later(clock, HOUR)

    answer = themes(api)
    assert (answer["failures"], answer["grouped"], Grouping.objects.count()) == (80, 20, 20)
    assert min(counts(api).values()) >= 5
    assert sum(theme["days"][0]["percent"] for theme in answer["themes"]) == pytest.approx(50)
    assert "20 of 80 failures have a theme" in portal.get(PAGE, DATES).text


@pytest.mark.parametrize(
    ("reply", "code", "calls", "recovered"),
    [
        ("No idea.", "malformed_reply", 3, 0),
        ({"new_themes": [], "assignments": [{"reason": 1, "theme": "other"}]}, "contradictory_reply", 3, 0),
        (
            {"new_themes": [], "assignments": [{"reason": n + 1, "theme": "?"} for n in range(20)]},
            "contradictory_reply",
            3,
            0,
        ),
        (error(401, "No."), "key_refused", 1, 20),
    ],
)
def test_a_failing_model_is_named_and_tried_a_few_times(
    project, api, portal, model, clock, reply, code, calls, recovered
):
    model.answer = lambda call: reply
    fail(project, "Refunds", 20)
    for _ in range(6):
        later(clock, 60)

    assert (len(model.calls), themes(api)["error"]["code"]) == (calls, code)
    assert code in Page(portal.get(PAGE, DATES)).one("p", cls="held").text

    model.answer = by_first_word
    fail(project, "Logins", 20)
    later(clock, HOUR)
    assert (counts(api).get("Refunds", 0), counts(api)["Logins"], themes(api)["error"]) == (recovered, 20, None)

    portal.post(PAGE)
    run_due_work()
    assert counts(api) == {"Logins": 20, "Refunds": 20}


def test_themes_leave_the_budget_to_the_judges(project, api, model, clock):
    chosen = settings_of(project)
    chosen.daily_budget = 10_000
    chosen.save()
    fail(project, "Refunds: " + "word " * 300, 60)
    run_due_work()

    answer = themes(api)
    assert answer["error"]["code"] == "over_budget" and 0 < answer["grouped"] < 60
    assert model.tokens < 2_500 and not current_pause(project.pk, model_for(project))
    later(clock, DAY)
    assert themes(api)["grouped"] > answer["grouped"]


def test_a_project_that_does_not_judge_unasked_is_not_billed(project, api, model):
    update_settings(project.pk, enabled=False)
    fail(project, "Refunds", 20)
    run_due_work()
    assert not model.calls

    update_settings(project.pk, enabled=True)
    run_due_work()
    assert api.post(f"{ROUTE}/start-over").status_code == 202
    assert not Theme.objects.exists() and len(model.calls) == 1


@pytest.mark.django_db(transaction=True)
def test_a_run_that_is_overtaken_stores_nothing(project, api, model):
    def overtaken(call):
        in_threads(lambda: start_over(project.pk))
        return json.loads(json.dumps(by_first_word(call)).replace("Refunds", "Stale"))

    model.answer = lambda call: (overtaken if len(model.calls) == 1 else by_first_word)(call)
    fail(project, "Refunds", 20)
    run_due_work()

    assert counts(api) == {"Refunds": 20} and len(model.calls) == 2


def test_the_demo_has_scripted_themes_for_all_its_failures(db):
    answer = api_client(ensure_demo(per_day=5)).get(ROUTE).json()

    assert answer["grouped_by"] == "theme" and answer["grouped"] == answer["failures"] > 0
    assert len(answer["themes"]) >= 4

import re

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from apps.core.background import run_due_work
from apps.evaluation.configuration import settings_of, update_settings
from apps.evaluation.models import JudgeVersion, Verdict
from apps.llm.models import ModelSettings
from apps.llm.services import model_for
from apps.portal.judge.draft import Draft
from apps.projects.services import create_project
from tests.server import wait_for
from tests.standins.model import ModelStandIn, Text, error

KEY = "secret-key-0123456789"


@pytest.fixture
def model(allow):
    with ModelStandIn(key=KEY, context=16_384) as stand_in:
        yield allow(stand_in)


def filled(project, **changes):
    """What a browser would send from a freshly loaded page."""
    draft = Draft(project)
    values = {field.name: field.value() for form in (draft.model_form, draft.rubric_form) for field in form}
    sent = {name: value for name, value in {**values, **changes}.items() if value is not None and value is not False}
    return {"seen": draft.seen, **{name: str(value).replace("\n", "\r\n") for name, value in sent.items()}}


@pytest.fixture
def post(portal, project):
    def send(page="judge-settings", **changes):
        return portal.post(reverse(page, args=[project.slug]), filled(project, **changes), follow=True)

    return send


def own(model):
    return {"address": model.base_url, "name": model.name, "new_key": KEY}


def words(response):
    return " ".join(re.sub(r"<[^>]+>", "", response.text.replace("</dt>", ": ")).split())


def conversation(number):
    messages = [{"content": "Where is my order?"}, {"role": "Agent", "content": "It ships today."}]
    return {"user_id": "u", "session_id": f"s{number}", "session_finished": True, "interaction_data_list": messages}


def publish(api, count):
    for number in range(count):
        api.post("/api/publish_interaction", conversation(number))


def test_saving_sets_the_model_and_the_rubric_and_never_shows_the_key(post, project, model):
    tools = "find: Looks up: an order\n\nmcp:refund: Pays back"

    response = post(**own(model), tools=tools, sampling_rate=12.5, holdout_sources=" a \nb\na", daily_budget="")

    saved, rubric = model_for(project), settings_of(project.pk)
    assert (saved.base_url, saved.key, saved.daily_budget) == (model.base_url, KEY, None)
    assert [list(tool.values()) for tool in rubric.tools] == [
        ["find", "Looks up: an order"],
        ["mcp:refund", "Pays back"],
    ]
    assert (rubric.sampling_rate, rubric.holdout_sources) == (0.125, ["a", "b"])
    assert KEY not in response.text
    assert KEY not in post(new_key=KEY, timeout="never").text


def test_saving_untouched_fields_rewrites_nothing(post, project):
    tools = [{"tool_name": "a: b", "tool_description": "Two\nlines"}]
    before = update_settings(
        project.pk, tools=tools, agent_description=" One\ntwo\r\n", sampling_rate=1 / 3, holdout_sources=["", " a"]
    )

    assert "Saved." in post().text
    assert settings_of(project.pk).revision == before.revision


def test_a_key_is_kept_for_its_address_only(post, project, model):
    post(**own(model))
    post(name="other")
    assert model_for(project).key == KEY

    post(address=f"{model.url}/v2", test="1")
    post(address=f"{model.url}/v2")

    assert model_for(project).key == ""
    assert KEY not in str(model.requests[-1].headers)


def test_bad_input_is_named_beside_its_field_and_nothing_is_saved(post, project, model):
    for changes, message in [
        ({"address": "example"}, "must be a URL"),
        ({"address": ""}, "leave the name and the key empty"),
        ({"address": "http://localhost:1/v1"}, "add localhost:1 to TURNLIGHT_ALLOWED_PRIVATE_HOSTS"),
        ({"name": ""}, "Name the one to use"),
        ({"kind": "anthropic", "new_key": ""}, "Enter the key"),
        ({"new_key": "ké"}, "Copy it again"),
        ({"tools": "find"}, "a colon"),
        ({"sampling_rate": 101}, "less than or equal to 100"),
        ({"input_price": "nan"}, "Enter a number"),
        ({"success_definition": " "}, "required"),
    ]:
        response = post(**own(model) | changes)

        assert (response.status_code, message in words(response)) == (422, True), changes
    assert not ModelSettings.objects.exists()


def test_a_stale_form_does_not_overwrite_a_colleagues_change(post, project):
    seen = Draft(project).seen
    post(daily_budget=7)

    assert post(seen=seen, daily_budget=9).status_code == 409
    assert ModelSettings.objects.get().daily_budget == 7


def test_the_page_says_when_the_servers_default_is_in_effect(post, model, settings):
    settings.TURNLIGHT_JUDGE_URL, settings.TURNLIGHT_JUDGE_MODEL = model.base_url, "house"
    settings.TURNLIGHT_JUDGE_KEY = KEY

    response = post(test="1")

    assert "In effect The server's default Judge: house" in words(response)
    assert "house answered" in words(response)
    assert KEY not in response.text


def test_test_tries_the_unsaved_rubric_on_five_sessions_and_stores_no_verdict(post, api, project, model):
    publish(api, 7)
    model.rejects = {"temperature"}
    model.cue({"ready": True}, "No JSON.")

    page = words(post(**own(model), success_definition="A date was given.", test="1"))

    assert "Temperature: Not accepted" in page
    assert "16,384 tokens" in page
    assert (page.count("Malformed reply"), page.count("Success")) == (1, 4)
    assert ["A date was given." in call.system for call in model.calls] == [False] + [True] * 5
    assert f"Test: {model.tokens:,} tokens" in page
    assert (model_for(project), Verdict.objects.count()) == (None, 0)


def test_what_one_trial_shows_about_the_model_serves_the_next(post, api, model):
    publish(api, 3)
    model.cue({"ready": True}, Text("<think>Hmm", "length"))

    assert words(post(**own(model), test="1")).count("Success") == 3
    assert [call.body["max_tokens"] > 1_024 for call in model.calls] == [False, False, True, True, True]


def test_test_names_a_refused_key(post, model):
    response = post(**own(model) | {"new_key": "wrong-key"}, test="1")

    assert "Key refused." in words(response)
    assert "wrong-key" not in response.text


def test_the_backlog_is_priced_before_a_first_model_is_saved(post, api, model):
    publish(api, 3)

    page = words(post("judge-consequences", input_price=1_000, output_price=1_000))

    tokens, dollars = re.search(r"3 sessions are waiting.* about ([\d,]+) tokens, or \$(\d+\.\d+)", page).groups()
    assert float(dollars) == pytest.approx(int(tokens.replace(",", "")) / 1_000, abs=0.011)
    assert "are waiting" not in words(post(**own(model)))


def test_a_changed_rubric_announces_a_version_and_offers_to_judge_the_history(post, api, model):
    publish(api, 2)
    post(**own(model))
    run_due_work()
    assert "new judge version" not in post("judge-consequences", daily_budget=10**6).text
    assert "new judge version" in post("judge-consequences", kind="anthropic", address=model.url).text

    page = words(post(success_definition="A date was given."))
    assert "This starts a new judge version. 2 sessions still count by an earlier judge version" in page

    assert "2 sessions will be judged again" in post("judge-history").text
    run_due_work()
    assert [version.verdicts.count() for version in JudgeVersion.objects.all()] == [2, 2]


def test_judge_errors_can_be_retried_from_the_page(post, api, model):
    publish(api, 1)
    model.cue(error(403, "No."))
    post(**own(model))
    run_due_work()
    assert "The judge gave up on 1 session" in words(post())

    post("judge-retry")
    run_due_work()

    assert Verdict.objects.count() == 1


def test_another_projects_settings_are_not_found(portal):
    other = create_project(name="Other")

    for page in ("judge-settings", "judge-consequences", "judge-history", "judge-retry"):
        assert portal.post(reverse(page, args=[other.slug]), filled(other)).status_code == 404


def test_a_person_picks_a_preset_tests_and_saves_typing_the_key_once(turnlight, page):
    with ModelStandIn(key=KEY) as model:
        turnlight.env["TURNLIGHT_ALLOWED_PRIVATE_HOSTS"] = model.host
        api = turnlight.start().api()
        api.post("/api/publish_interaction", json=conversation(1))
        page.goto(turnlight.setup_link)
        page.get_by_label("Username").fill("ana")
        for field in page.locator("[type=password]").all():
            field.fill("correct horse battery")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Judge", exact=True).click()
        expect(page.get_by_text("1 session is waiting.")).to_be_visible()

        page.get_by_label("Provider").select_option("Anthropic")
        expect(page.get_by_label("Base URL")).to_have_value("https://api.anthropic.com")
        page.get_by_label("Base URL").fill(model.url)
        page.get_by_label("API key").fill(KEY)
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_label("Model")).to_be_focused()
        page.get_by_label("Model").fill(model.name)
        page.get_by_role("button", name="Test").click()
        expect(page.locator("#test-result")).to_contain_text("Success", timeout=30_000)
        page.get_by_role("button", name="Save").click()

        expect(page.get_by_text("A key is stored.")).to_be_visible()
        results = "/api/get_agent_success_evaluation_results"
        assert wait_for(lambda: api.post(results, json={}).json()["agent_success_evaluation_results"])[0]["is_success"]

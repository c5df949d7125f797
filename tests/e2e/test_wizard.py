"""The wizard in Chromium, against the real server on an empty installation."""

import time

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, console_errors, create_account
from tests.portal.sources.traffic import add_turn
from tests.server import wait_for
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.model import ModelStandIn, plainest

PATIENCE = {"timeout": 60_000}
GIVING_UP = "I cannot help with that."
MARKUP = "<img src=x onerror=alert(1)> costs $5 or $6 مرحبا"
CHAT_LOG = b"session_id,timestamp,role,content\ns,01/02/2026 10:00,user,Hi\ns,01/02/2026 10:01,assistant,Hello\n"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


@pytest.mark.first_start
def test_from_an_empty_installation_to_the_success_rate_that_the_model_gave(turnlight, page):
    verdicts = []

    def judge(call):
        if "is_success" not in call.fields:
            return plainest(call.schema)
        verdicts.append(success := GIVING_UP not in call.user)
        failure = {} if success else {"failure_type": "missing_tool", "failure_reason": "The agent gave up."}
        return plainest(call.schema) | {"is_success": success} | failure

    with BraintrustStandIn() as braintrust, ModelStandIn(judge) as model:
        braintrust.projects["billing"] = "Billing agent"
        for number in range(8):
            at, reply = time.time() - (number + 2) * 3600, GIVING_UP if number < 3 else "It arrives tomorrow."
            question = f"Where is order {number}? {MARKUP}"
            add_turn(braintrust, f"turn-{number}", at=at, session=f"chat-{number}", question=question, answer=reply)
        turnlight.env |= {
            "TURNLIGHT_ALLOWED_PRIVATE_HOSTS": braintrust.host,
            "TURNLIGHT_JUDGE_URL": model.base_url,
            "TURNLIGHT_JUDGE_MODEL": model.name,
        }
        errors = console_errors(page)
        create_account(page, turnlight.start())

        page.get_by_role("link", name="Sources", exact=True).click()
        page.get_by_role("link", name="Add source").click()
        page.get_by_role("link", name="Braintrust").click()
        page.get_by_label("API key").fill(braintrust.api_key)
        page.get_by_text("Self-hosted").click()
        page.get_by_label("Base URL").fill(braintrust.url)
        press(page, "Connect")
        page.get_by_label("Project", exact=True).select_option(label=braintrust.project_name)
        press(page, "Continue")

        expect(page.get_by_test_id("ready")).to_have_text("8", **PATIENCE)
        expect(page.get_by_text(MARKUP).first).to_be_visible()
        assert_accessible(page)
        page.get_by_role("button", name="Activate").dblclick()

        expect(page.get_by_test_id("history")).to_contain_text("History is complete", **PATIENCE)
        expect(page.locator("#progress[hx-trigger]")).to_have_count(0, **PATIENCE)
        expect(page.get_by_test_id("imported")).to_have_text("8")
        page.get_by_role("link", name="Open dashboard").click()
        page.wait_for_url("**/p/default/")

        def shows_every_verdict():
            page.reload()
            return len(verdicts) >= 8 and page.get_by_test_id("success-rate").all_inner_texts() == ["62.5%"]

        wait_for(shows_every_verdict, timeout=60, interval=0.5)

    assert sorted(verdicts) == [False] * 3 + [True] * 5
    assert not errors


def test_a_refused_form_keeps_its_key_and_file_and_dialogs_work_on_a_phone(turnlight, page):
    page.set_viewport_size({"width": 375, "height": 760})
    page.emulate_media(color_scheme="dark")
    create_account(page, turnlight.start())

    with BraintrustStandIn() as braintrust:
        page.goto(f"{turnlight.url}/p/default/sources/new/braintrust")
        page.get_by_label("API key").fill(braintrust.api_key)
        page.get_by_text("Self-hosted").click()
        page.get_by_label("Base URL").fill(braintrust.url)
        with page.expect_response("**/new/braintrust") as answer:
            press(page, "Connect")
        expect(page.get_by_text("is not a public address")).to_be_visible(**PATIENCE)
    assert braintrust.api_key not in answer.value.text()
    expect(page.get_by_label("API key")).to_have_value(braintrust.api_key)
    expect(page.get_by_label("Base URL")).to_be_focused()

    page.goto(f"{turnlight.url}/p/default/sources/new/file")
    press(page, "Continue")
    page.get_by_label("Files", exact=True).set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": CHAT_LOG}
    )
    press(page, "Upload")
    page.get_by_label("the day comes first").check()
    press(page, "Upload")
    expect(page.get_by_text("1 Feb 2026, 10:00 UTC")).to_be_visible(**PATIENCE)
    press(page, "Activate")
    expect(page.get_by_test_id("imported")).to_have_text("1", **PATIENCE)
    assert_accessible(page)

    page.get_by_role("link", name="Change filters").click()
    press(page, "Add filter")
    page.keyboard.type("tags")
    press(page, "Save filters")
    expect(page.get_by_role("dialog").get_by_text("Give at least one value")).to_be_visible(**PATIENCE)
    page.keyboard.press("Escape")
    expect(page.get_by_role("link", name="Change filters")).to_be_focused()
    page.get_by_role("link", name="Delete source").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 conversation with 2 messages", **PATIENCE)
    press(page, "Delete source")
    expect(page.get_by_text("Nothing is connected yet")).to_be_visible(**PATIENCE)

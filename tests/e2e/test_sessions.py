import re
import time

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, console_errors, create_account
from tests.evaluation.answers import FAILURE
from tests.server import Turnlight
from tests.standins.model import ModelStandIn, plainest

ODD = '<script>alert(1)</script> <b>$5 and $6</b> {{x}} &amp; "مرحبا" שלום'
ODD_ID = "eu/chat #4?x=50%"


def answer(call):
    return {**FAILURE, "failure_reason": ODD} if "is_success" in call.fields else plainest(call.schema)


@pytest.fixture(scope="module")
def site(tmp_path_factory, browser, migrated):
    """Sixty short sessions, then one of 2,000 turns, then an odd one. None is judged unasked."""
    with ModelStandIn(answer) as model, Turnlight(tmp_path_factory.mktemp("home"), like=migrated) as turnlight:
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        turnlight.start()
        with browser.new_context() as context:
            create_account(context.new_page(), turnlight)
            turnlight.cookies = context.cookies()
        with turnlight.api() as api:

            def publish(session, texts, **fields):
                items = [{"role": "Agent" if n % 2 else "User", "content": text} for n, text in enumerate(texts)]
                items[-1] |= fields.pop("reply", {})
                body = {"user_id": "shop/ana maria", "session_id": session, "interaction_data_list": items, **fields}
                assert api.post("/api/publish_interaction", json=body).json()["success"]

            for number in range(60):
                publish(
                    f"s{number}", [f"Question {number} 申请退款" if number % 20 == 0 else f"Question {number}", "Yes."]
                )
            for part in range(4):
                publish("long", [f"Message {part * 1_000 + number}" for number in range(1_000)])
            time.sleep(1)
            reply = {"shadow_content": ODD, "tools_used": [{"tool_name": ODD, "tool_data": {"input": ODD}}]}
            publish(ODD_ID, [ODD, "W" * 50_000 + " the end"], source=ODD * 3, agent_version=ODD, reply=reply)
        yield turnlight


@pytest.fixture
def tab(page, site):
    page.context.add_cookies(site.cookies)
    errors = console_errors(page)
    page.goto(f"{site.url}/p/default/sessions")
    yield page
    assert not errors


def test_the_keyboard_searches_opens_steps_and_comes_back(tab):
    rows, heading = tab.locator("[data-row]"), tab.get_by_role("heading", level=1)
    expect(tab.locator("#total")).to_have_text("62 sessions")

    tab.keyboard.press("/")
    tab.keyboard.type("jk?/")
    expect(tab.get_by_role("searchbox")).to_have_value("jk?/")
    tab.get_by_role("searchbox").fill("退款")
    expect(rows).to_have_count(3)
    for key in ("Escape", "j", "j", "j", "k", "Enter"):
        tab.keyboard.press(key)
    expect(heading).to_contain_text("Question 20")
    expect(tab.locator("mark")).to_have_text("退款")
    tab.wait_for_load_state()
    tab.keyboard.press("j")
    expect(heading).to_contain_text("Question 0")
    tab.wait_for_load_state()
    tab.keyboard.press("Escape")
    expect(rows.nth(2)).to_be_focused()
    expect(tab.get_by_role("searchbox")).to_have_value("退款")

    tab.wait_for_load_state()
    tab.keyboard.press("?")
    tab.get_by_label("Use shortcuts").uncheck()
    tab.reload()
    tab.keyboard.press("/")
    expect(tab.get_by_role("searchbox")).not_to_be_focused()


def test_j_and_k_cross_pages(tab):
    tab.locator("[data-row]").last.focus()
    tab.keyboard.press("j")
    expect(tab.get_by_role("link", name="Question 11")).to_be_focused()
    tab.keyboard.press("k")
    expect(tab.get_by_role("link", name="Question 12")).to_be_focused()


def test_filters_live_in_the_address_through_reload_and_back(tab):
    rows = tab.locator("[data-row]")
    tab.get_by_role("searchbox").fill("script")
    expect(rows).to_have_count(1)
    tab.get_by_text("Filter", exact=True).click()
    tab.get_by_label("Version").select_option(ODD)
    assert_accessible(tab)
    tab.get_by_role("button", name="Apply filters").click()
    expect(tab).to_have_url(re.compile(r"\?q=script&version=[^&]+$"))
    tab.reload()
    expect(tab.locator(".chip bdi")).to_have_text(ODD)
    tab.get_by_text("Export", exact=True).click()
    with tab.expect_download() as download:
        tab.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().count("\n") == 2

    tab.keyboard.press("Escape")
    tab.locator(".chip").click()
    expect(tab.locator(".chip")).to_have_count(0)
    tab.go_back()
    expect(tab.locator(".chip")).to_have_count(1)
    tab.go_back()
    tab.go_back()
    expect(rows).to_have_count(50)
    expect(tab.get_by_role("searchbox")).to_have_value("")


def test_two_thousand_turns_load_in_parts(tab):
    messages = tab.locator(".message")
    tab.get_by_role("link", name="Message 0").click()
    expect(messages).to_have_count(60)
    tab.get_by_role("link", name="3,940 more messages").click()
    expect(messages.nth(60)).to_be_focused()
    tab.get_by_role("link", name="Jump to the end").click()
    expect(tab.get_by_text("Message 3999")).to_be_in_viewport()
    tab.get_by_role("link", name="3,960 earlier messages").click()
    expect(messages).to_have_count(100)
    expect(tab.get_by_text("Message 3960")).to_be_in_viewport()


def test_odd_text_stays_as_typed_and_every_page_is_accessible(tab, site):
    def check_both_looks():
        for width, scheme in ((375, "dark"), (1440, "light")):
            tab.set_viewport_size({"width": width, "height": 900})
            tab.emulate_media(color_scheme=scheme)
            assert_accessible(tab)

    expect(tab.locator("[data-row]").first).to_have_text(ODD)
    check_both_looks()
    tab.locator("[data-row]").first.click()
    tab.get_by_role("button", name="Grade now").click()
    expect(tab.locator("#verdict > .text").first).to_have_text(ODD)
    expect(tab.locator(".from-user .bubble")).to_have_text(ODD)
    expect(tab.locator(".bubble.shadow")).to_have_text(ODD)
    expect(tab.locator(".tool .name")).to_have_text(ODD)
    expect(tab.get_by_text(ODD_ID)).to_be_visible()
    tab.locator(".tool summary").click()
    check_both_looks()
    tab.get_by_role("link", name="Show it all").click()
    expect(tab.locator(".pair .bubble").first).to_contain_text("the end")
    tab.get_by_role("link", name="What the judge saw").click()
    expect(tab.get_by_role("dialog")).to_contain_text("/b> {{x}} &amp;")
    assert_accessible(tab)

    tab.goto(f"{site.url}/admin/health")
    expect(tab.get_by_role("cell", name="Running")).to_be_visible()
    check_both_looks()

"""Labelling by keyboard, under verdicts that call every session a success."""

import time

from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, console_errors, create_account

SESSIONS, FAILED = 12, 6


def test_labels_given_by_keyboard_change_the_corrected_rate(turnlight, page):
    api, errors = turnlight.start().api(), console_errors(page)
    for number in range(SESSIONS):
        reply = {"role": "Agent", "content": f"{'No idea' if number < FAILED else 'It ships today'}, number {number}."}
        messages = [{"content": "Where is my order?", "created_at": int(time.time()) - 60}, reply]
        body = {"user_id": "u", "session_id": f"s{number}", "interaction_data_list": messages}
        api.post("/api/publish_interaction", json=body).raise_for_status()
    results = [{"session_id": f"s{number}", "is_success": True} for number in range(SESSIONS)]
    api.post("/api/evaluations/results", json={"results": results}).raise_for_status()
    create_account(page, turnlight)
    dashboard, reply, done = page.url, page.locator(".from-agent .bubble"), page.get_by_test_id("done")
    expect(page.get_by_text("These verdicts have not been checked")).to_be_visible()

    def press(key, labelled):
        page.keyboard.press(key)
        expect(done).to_have_text(f"{labelled} of 30 labelled")

    page.get_by_role("link", name="Label sessions").press("Enter")
    page.wait_for_url("**/review/queue*")
    assert_accessible(page)
    first, queue = reply.inner_text(), page.url
    page.keyboard.press("s")
    expect(reply).not_to_have_text(first)
    page.keyboard.press("u")
    expect(reply).to_have_text(first)
    for labelled in range(1, SESSIONS + 1):
        last = "n" if "No idea" in reply.inner_text() else "y"
        press(last, labelled)
    page.goto(dashboard)
    expect(page.get_by_test_id("success-rate")).to_have_text("100%")
    expect(page.get_by_test_id("corrected-rate")).to_have_text("50%")
    expect(page.get_by_text("The verdicts are probably too generous")).to_be_visible()

    page.goto(queue)
    press("u", SESSIONS - 1)
    press("y" if last == "n" else "n", SESSIONS)
    page.keyboard.press("Escape")
    expect(page.get_by_test_id("corrected-rate")).to_have_text("58%" if last == "n" else "42%")
    assert not errors

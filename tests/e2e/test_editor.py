from pathlib import Path

from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, console_errors, create_account
from tests.server import wait_for

RECORDING = Path(__file__).parents[1] / "data/traces/braintrust-traced/braintrust.jsonl"
ROOTS_AS_THEY_ARE = '{"unmatched": "excluded", "rules": [{"when": [{"path": "/is_root", "values": ["true"]}]}]}'


def test_a_broken_mapping_is_repaired_by_clicking_and_held_becomes_ready(turnlight, page, tmp_path):
    broken = tmp_path / "mapping.json"
    broken.write_text(ROOTS_AS_THEY_ARE)
    turnlight.run("import", RECORDING, "--mapping", broken, check=False)
    errors = console_errors(page)
    create_account(page, turnlight.start())
    page.get_by_role("link", name="Sources", exact=True).click()
    page.get_by_role("link", name="braintrust").first.click()
    page.get_by_role("link", name="Fix the mapping").click()
    ready, held, dialog = page.locator("#count-ready"), page.locator("#count-held"), page.get_by_role("dialog")
    expect(held).to_have_text("10 held")
    expect(page.locator("#result")).to_contain_text("The user's message is not text")

    page.locator('[data-path="/input/question"]').click()
    dialog.get_by_role("button", name="User's message").click()
    expect(page.locator(".by-user")).to_contain_text("That didn't work.")

    # The focus is back on the value, and the next one is reached by keyboard.
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(dialog.get_by_role("button", name="Agent's reply")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#disposition")).to_have_text("Ready")
    expect(held).to_have_text("0 held")
    expect(ready).to_have_text("10 ready")

    user_id = page.get_by_label("User id: path")
    user_id.fill("metadata")
    expect(user_id).to_have_accessible_description("A path starts with a slash, as in /metadata/user_id.")
    assert_accessible(page)
    user_id.fill("/metadata/user")
    expect(held).to_have_text("10 held")
    page.keyboard.type("_id", delay=120)
    expect(ready).to_have_text("10 ready")
    expect(user_id).to_be_focused()

    page.set_viewport_size({"width": 375, "height": 800})
    page.emulate_media(color_scheme="dark")
    assert_accessible(page)
    page.get_by_role("button", name="Save…").click()
    dialog.get_by_role("button", name="Save, use and retry all held").click()
    expect(page.get_by_text("its held records are being retried")).to_be_visible()
    wait_for(lambda: page.reload() and not page.get_by_role("link", name="Fix the mapping").count())
    assert sum(len(session["messages"]) for session in turnlight.export()) == 20
    assert not errors

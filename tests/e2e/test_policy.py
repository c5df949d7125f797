"""The pages that Turnlight does not write itself, under its content security policy."""

from playwright.sync_api import expect

from tests.e2e.checks import create_account


def test_the_admin_and_the_api_docs_work_and_injected_markup_does_not(turnlight, page):
    create_account(page, turnlight.start("serve", "--no-worker"))
    for path in ("", "auth/user/", "auth/user/1/change/", "projects/project/1/change/", "health"):
        assert page.goto(f"{turnlight.url}/admin/{path}").ok

    page.goto(f"{turnlight.url}/api/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.get_by_role("button", name="Close").last.click()
    page.locator(".opblock-summary-control", has_text="/api/get_config").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("Authentication required")

    # A tab of its own, because the fixture's would fail the test.
    tab = page.context.new_page()
    tab.goto(f"{turnlight.url}/nowhere")
    with tab.expect_console_message(lambda message: "Content Security Policy" in message.text):
        tab.evaluate("""document.body.innerHTML = '<img src="/none" onerror="document.title = 1">'""")
    assert tab.title() != "1"

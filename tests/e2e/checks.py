"""What every page is held to in a browser."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

# The server, its workers and the browser share a few cores with the rest of the suite.
expect.set_options(timeout=30_000)

PASSWORD = "correct horse battery"


def create_account(page, turnlight):
    """Follow the server's one-time link; the tab is then signed in."""
    page.goto(turnlight.setup_link)
    page.get_by_label("Username").fill("owner")
    page.get_by_label("Password").fill(PASSWORD)
    page.get_by_role("button", name="Create account").click()
    page.wait_for_url("**/p/**")


def assert_accessible(page):
    """axe-core finds nothing serious, and the page does not scroll sideways."""
    # Halfway through a change of theme, colours have little contrast.
    page.wait_for_function("() => !document.getAnimations().some(each => each instanceof CSSTransition)")
    violations = Axe().run(page).response["violations"]
    serious = [
        f"{violation['id']}: {node['html'][:160]} {node['failureSummary']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"][:3]
    ]
    assert not serious, "\n".join([page.url, *serious])
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{page.url} is wider than the window"


def console_errors(page):
    """A list that fills with the console's errors from now on."""
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(f"{message.text} {message.location}"))
    return errors

"""Journeys through `turnlight demo`, on a server that also has a model and an empty project."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.e2e.checks import assert_accessible, console_errors, create_account
from tests.evaluation.answers import agreeable
from tests.portal.pages import ODD
from tests.server import Turnlight
from tests.standins.model import ModelStandIn


@pytest.fixture(scope="module")
def site(tmp_path_factory, browser, migrated):
    with ModelStandIn(agreeable) as model, Turnlight(tmp_path_factory.mktemp("home"), like=migrated) as turnlight:
        turnlight.env |= {"TURNLIGHT_JUDGE_URL": model.base_url, "TURNLIGHT_JUDGE_MODEL": model.name}
        turnlight.start("demo")
        with browser.new_context() as context:
            create_account(page := context.new_page(), turnlight)
            assert page.url.endswith("/p/demo/")
            turnlight.cookies, turnlight.model = context.cookies(), model
        yield turnlight


@pytest.fixture
def tab(page, site):
    page.context.add_cookies(site.cookies)
    page.errors = console_errors(page)
    page.goto(f"{site.url}/p/demo/")
    yield page
    assert not page.errors


def expect_sessions(tab, count):
    expect(tab.get_by_text(re.compile(rf"\b{count} sessions")).first).to_be_attached()


def test_from_the_dip_in_the_trend_to_a_failing_transcript(tab):
    expect(tab.get_by_role("heading", name="The agent is getting better")).to_be_visible()
    summaries = tab.locator(".bucket").evaluate_all("buckets => buckets.map(bucket => bucket.ariaLabel)")
    days = [re.search(r"Success ([\d.]+)% \((\d+) of (\d+)\)", summary) for summary in summaries[:-1]]
    worst = min(days, key=lambda day: float(day[1]))
    dip = tab.locator(".bucket").nth(days.index(worst))

    dip.hover()
    expect(tab.locator(".tip")).to_contain_text(f"{worst[2]} of {worst[3]}")
    dip.click()
    expect_sessions(tab, worst[3])
    tab.get_by_role("navigation", name="Verdict").get_by_role("link", name="Failure").click()
    expect_sessions(tab, int(worst[3]) - int(worst[2]))
    tab.locator("tbody tr").filter(has_text="System error").first.get_by_role("link").first.click()

    expect(tab.get_by_text("timed out, and the customer was told")).to_be_visible()
    expect(tab.locator("main")).to_contain_text("v2.4")


def test_from_a_harmful_rule_to_its_diagnoses_and_sessions(tab):
    row = tab.get_by_role("row").filter(has_text="Offer store credit")
    expect(row.locator(".change.bad")).to_be_visible()

    row.get_by_role("link", name="Offer store credit").click()
    tab.get_by_role("link", name="The rule itself is at fault").click()
    expect(tab.locator("#verdicts article").first).to_contain_text("steered the agent to store credit")
    failed = tab.get_by_role("link", name=re.compile(r"\d+ failed"))
    count = failed.inner_text().split()[0]
    failed.click()

    expect_sessions(tab, count)
    expect(tab.locator(".chip").filter(has_text="Offer store credit")).to_be_visible()


def test_two_source_sets_are_compared(tab):
    def success(source):
        text = tab.get_by_label("Sources", exact=True).get_by_role("listitem").filter(has_text=source).inner_text()
        return [int(n.replace(",", "")) for n in re.search(r"([\d,]+) of ([\d,]+)", text).groups()]

    web, app, email = success("web-chat"), success("mobile-app"), success("email")

    tab.get_by_text("Choose sets").click()
    tab.get_by_role("group", name="Set A").get_by_label("mobile-app").check()
    tab.get_by_role("group", name="Set B").get_by_label("mobile-app").uncheck()
    tab.get_by_role("group", name="Set B").get_by_label("email").check()
    tab.get_by_role("button", name="Compare").click()

    expect(tab).to_have_url(re.compile(r"/\?a=mobile-app&a=web-chat&b=email$"))
    cells = tab.locator("#sets tbody tr").first.locator("td a")
    expect(cells).to_have_text([f"{(web[0] + app[0]) / (web[1] + app[1]):.1%}", f"{email[0] / email[1]:.1%}"])
    expect(tab.locator("#sets")).to_be_in_viewport()
    expect(tab.get_by_text("Choose sets")).to_be_focused()
    cells.first.click()
    expect_sessions(tab, f"{web[1] + app[1]:,}")


def test_reload_and_back_keep_the_view(tab):
    rate = tab.get_by_test_id("success-rate")
    everything = rate.inner_text()

    tab.get_by_label("Source", exact=True).select_option("email")
    expect(tab).to_have_url(re.compile(r"/\?source=email$"))
    tab.get_by_role("link", name="Escalations", exact=True).press("Enter")
    expect(tab.get_by_role("link", name="Escalations", exact=True)).to_have_attribute("aria-current", "true")
    expect(tab.get_by_role("link", name="Escalations", exact=True)).to_be_focused()
    tab.get_by_role("link", name="Week", exact=True).click()
    expect(tab.get_by_text("Weeks from Monday")).to_be_visible()
    seen = tab.locator(".hero").inner_text()

    tab.reload()
    assert tab.locator(".hero").inner_text() == seen
    rate.click()
    tab.wait_for_url("**/sessions?**")
    tab.go_back()
    expect(tab.locator(".hero")).to_have_text(seen, use_inner_text=True)
    tab.evaluate("history.go(-3)")
    expect(rate).to_have_text(everything)
    expect(tab.get_by_label("Source", exact=True)).to_have_value("")


def test_the_keyboard_reads_the_trend_and_the_shadow_drawer(tab):
    tab.locator(".bucket").last.focus()
    expect(tab.locator(".tip")).to_be_visible()
    today = tab.locator(".tip strong").inner_text()
    tab.keyboard.press("ArrowLeft")
    expect(tab.locator(".tip strong")).not_to_have_text(today)

    opener, drawer = tab.get_by_role("link", name="Read side by side"), tab.get_by_role("dialog")
    ties = tab.locator(".contest a").nth(1).inner_text()
    opener.press("Enter")
    expect(drawer.get_by_role("heading", name="Shadow, better")).to_have_count(10)
    drawer.get_by_role("link", name="Ties").press("Enter")
    expect(drawer).to_contain_text(f"1–10 of {ties}")
    drawer.get_by_role("link", name="Next", exact=True).press("Enter")
    expect(drawer).to_contain_text(f"11–20 of {ties}")
    assert_accessible(tab)
    tab.keyboard.press("Escape")

    expect(opener).to_be_focused()
    assert tab.url.endswith("/p/demo/")


def test_a_lost_connection_or_sign_in_is_not_swapped_into_the_page(tab):
    tab.context.set_offline(True)
    tab.get_by_role("link", name="7d").click()
    expect(tab.locator("#failure")).to_contain_text("cannot be reached")
    expect(tab.locator("#main")).not_to_have_attribute("aria-busy", "true")
    tab.errors.clear()

    tab.context.set_offline(False)
    tab.context.clear_cookies()
    tab.get_by_role("link", name="7d").click()
    expect(tab.get_by_role("heading", name="Sign in")).to_be_visible()


def test_the_pages_are_accessible_in_both_themes_and_on_a_phone(tab, site):
    learning = tab.get_by_role("link", name="Offer store credit").get_attribute("href")
    assert_accessible(tab)
    tab.get_by_text("Account and theme").click(force=True)
    tab.get_by_role("button", name="Dark").click()
    expect(tab.locator("html")).to_have_attribute("data-theme", "dark")
    tab.set_viewport_size({"width": 375, "height": 800})

    for path in ("/p/demo/", "/p/demo/learnings", learning, "/p/demo/regenerate", "/p/default/", "/p/demo/keys"):
        tab.goto(site.url + path)
        assert_accessible(tab)


def test_a_new_project_reaches_its_first_verdict_and_a_job_is_cancelled(tab, site):
    assert not site.model.calls
    tab.goto(f"{site.url}/projects/new")
    tab.get_by_label("Name").fill("Fresh")
    tab.get_by_role("button", name="Create project").click()
    expect(tab.get_by_role("heading", name="Four steps to your first verdict")).to_be_visible()
    tab.get_by_role("link", name="Settings", exact=True).click()
    tab.get_by_role("link", name="API keys").click()
    tab.get_by_label("Name", exact=True).fill("Agent")
    tab.get_by_role("button", name="Create key").click()
    key = tab.locator("#new-key").inner_text()
    tab.get_by_role("link", name="Dashboard").click()

    for number, question in enumerate([ODD, "It is broken"]):
        said = [{"role": "User", "content": question}, {"role": "Agent", "content": "Done."}]
        body = {"user_id": "u", "session_id": f"s{number}", "interaction_data_list": said, "session_finished": True}
        url, headers = f"{site.url}/api/publish_interaction", {"Authorization": f"Bearer {key}"}
        assert tab.request.post(url, data=body, headers=headers).ok
    expect(tab.get_by_test_id("success-rate")).to_have_text("50.0%")
    expect(tab.get_by_role("link", name=ODD, exact=True)).to_be_visible()

    released = threading.Event()
    site.model.answer = lambda call: released.wait(60) and agreeable(call)
    tab.get_by_role("link", name="Judge again").click()
    tab.get_by_role("button", name="Judge 2 sessions").click()
    expect(tab.get_by_role("heading", name="0 of 2 sessions")).to_be_visible()
    tab.get_by_role("button", name="Cancel job").click()
    expect(tab.get_by_text("Cancelled", exact=True)).to_be_visible()
    released.set()


def test_from_the_answer_to_what_moved_it_and_from_a_theme_to_its_sessions(tab, site):
    tab.get_by_role("link", name="What moved it").click()
    expect(tab.get_by_role("heading", name="The agent got better")).to_be_visible()
    tab.get_by_role("link", name="Two agent versions").click()
    tab.get_by_label("Before: agent version").select_option("v2.3")
    tab.get_by_label("After: agent version").select_option("v2.4")
    tab.get_by_role("button", name="Compare").click()
    expect(tab.get_by_role("heading", name="The agent got worse")).to_be_visible()
    expect(tab.get_by_label("Failure types that moved it most").get_by_role("row").nth(1)).to_contain_text(
        "System error"
    )
    assert_accessible(tab)

    tab.goto(f"{site.url}/p/demo/themes")
    assert_accessible(tab)
    count = (figure := tab.locator(".theme .figure").first).inner_text()
    figure.click()
    expect_sessions(tab, count)

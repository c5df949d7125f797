from datetime import date

import pytest
from django.views.defaults import server_error
from hypothesis import given
from hypothesis import strategies as st

from apps.portal import formats
from apps.portal.dashboard.metrics import METRICS
from apps.projects.services import create_project
from tests.evaluation.data import store, turn
from tests.portal.pages import Page


def test_home_is_the_last_project_and_at_first_one_with_conversations(portal, member):
    store(create_project(name="Busy", owner=member), turn("s"))

    assert portal.get("/").url == "/p/busy/"
    portal.get("/p/support/keys")
    assert portal.get("/").url == "/p/support/"
    member.memberships.all().delete()
    assert "You are not in any project" in portal.get("/").text


def test_the_server_writes_the_chosen_theme_and_returns_only_to_its_own_pages(portal):
    assert portal.post("/theme", {"theme": "dark", "next": "/p/support/keys"}).url == "/p/support/keys"
    assert Page(portal.get("/p/support/")).one("html")["data-theme"] == "dark"
    assert portal.post("/theme", {"theme": "pink", "next": "//elsewhere.invalid/"}).url == "/"
    assert not Page(portal.get("/p/support/")).one("html")["data-theme"]


def test_the_sidebar_marks_the_section_of_the_page(portal):
    for path, section in (("", "Dashboard"), ("regenerate", "Dashboard"), ("learnings", "Learnings")):
        assert Page(portal.get(f"/p/support/{path}")).one(aria_current="page").text == section


def test_a_drawer_is_a_fragment_for_htmx_and_a_page_for_a_pasted_link(portal):
    fragment = portal.get("/p/support/shadow-replies", headers={"HX-Request": "true"})
    restored = portal.get(
        "/p/support/shadow-replies", headers={"HX-Request": "true", "HX-History-Restore-Request": "1"}
    )

    assert fragment.text.split()[0] == "<dialog"
    assert "<html" in restored.text
    assert "HX-Request" in fragment["Vary"]


def test_the_page_for_a_crash_needs_no_request_or_database(rf):
    assert "Something went wrong" in server_error(rf.get("/")).text


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (formats.percent(None), "–"),
        (formats.percent(0), "0%"),
        (formats.percent(0.99999), "99.9%"),
        (formats.percent(0.001, 0), "1%"),
        (formats.number(0), "0"),
        (formats.number(None), "–"),
        (formats.signed(-0.04), "0.0"),
        (formats.signed(-2.5), "−2.5"),
        (formats.roughly(6_668_833), "6,700,000"),
        (formats.moment(0), "1 Jan 1970, 00:00 UTC"),
        (formats.days(date(2026, 2, 27), date(2026, 3, 2)), "27 Feb – 2 Mar 2026"),
    ],
)
def test_figures_are_written_without_overstating(written, expected):
    assert written == expected


@given(st.lists(st.floats(0, 1), min_size=1), st.sampled_from([1, 7, 10**6]))
def test_a_charts_scale_holds_every_value_with_a_few_rules(shares, most):
    values = [share * most for share in shares]

    scale = METRICS["success" if most == 1 else "corrections"].scale(values)

    assert 0 <= scale.bottom <= min(values) + 1e-6 * most
    assert max(values) - 1e-6 * most <= scale.top
    assert most > 1 or scale.top <= 1 + 1e-9
    assert 3 <= len(scale.ticks()) <= 7

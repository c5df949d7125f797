import random

import pytest

from apps.conversations.admission import admit
from apps.core.times import DAY, from_iso
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.lift import Terms, stratum_terms, sum_terms
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.statistics import change, discovery_threshold, mean, rate
from tests.evaluation.data import MONDAY, outcomes, overview, rule, store, turn

WEEK = 7 * DAY


def test_a_total_is_of_sessions_not_of_days_and_an_empty_day_is_a_gap(project, api):
    outcomes(project, "monday", 1)
    outcomes(project, "wednesday", 50, 50, at=MONDAY + 2 * DAY)

    seen, hero = Overview(Scope(project, MONDAY, MONDAY + 3 * DAY)), overview(api)["hero"]

    assert (seen.figures.success.total, seen.figures.success.n) == (51, 101)
    assert [bucket.figures.success.value for bucket in seen.buckets] == [1, None, 0.5]
    assert hero["regular_success_rate_pp"] == pytest.approx(100 * 51 / 101)
    assert [bucket["ts"] for bucket in hero["buckets"]] == [MONDAY, MONDAY + 2 * DAY]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Shanghai"])
def test_a_session_falls_in_its_utc_day_wherever_it_is_viewed(project, api, settings, zone):
    settings.TIME_ZONE = zone
    outcomes(project, "late", 1, at=from_iso("2026-03-01T23:30:00-08:00"))

    seen = Overview(Scope(project, MONDAY - DAY, MONDAY + DAY))

    assert [bucket["ts"] for bucket in overview(api, MONDAY - DAY)["hero"]["buckets"]] == [from_iso("2026-03-02")]
    assert [(b.figures.n, Scope(project, b.start, b.end).find().count()) for b in seen.buckets] == [(0, 0), (1, 1)]


def test_weeks_start_on_monday_and_cut_ones_are_marked(project):
    buckets = Overview(Scope(project, MONDAY - DAY, MONDAY + WEEK + DAY), bucket="week").buckets

    assert [(b.ts, b.is_partial) for b in buckets] == [(MONDAY - WEEK, True), (MONDAY, False), (MONDAY + WEEK, True)]


def test_the_widest_window_is_answered(project, api):
    outcomes(project, "s", 1)

    assert len(overview(api, 0, 2**63 - 1)["hero"]["buckets"]) == 1


def test_every_number_opens_exactly_its_sessions(project):
    update_settings(project.pk, holdout_sources=["control"])
    bad = {"failure_type": " Wrong_Tool", "is_escalated": True, "number_of_correction_per_session": 8}
    outcomes(project, "a", 3, 2, source="web", agent_version="v1", learnings=(rule("x"), rule("x", cited=True)))
    outcomes(project, "b", 1, 4, source="", agent_version="v2", result=bad, learnings=(rule("y"),))
    outcomes(project, "c", 2, 1, source="control", learnings=(rule("x"),))
    outcomes(project, "d", 1, 1, source="web", holdout=True, result=bad)
    outcomes(project, "outside", 1, 1, at=MONDAY + WEEK)
    store(project, turn("unjudged", source="web", learnings=(rule("x"),)))
    refresh_rollups(project.pk)

    expected = [({}, 10), ({"sources": [""]}, 5), ({"version": "v1"}, 5), ({"sources": ["control"]}, 3)]
    for narrowed, n in expected:
        seen = Overview(Scope(project, MONDAY, MONDAY + WEEK, **narrowed))
        figures = seen.figures
        numbers = [
            (n, {"verdict": "any"}),
            (figures.n, {"verdict": "any"}),
            (figures.success.total, {"verdict": "success"}),
            (figures.escalation.total, {"escalated": True}),
            (seen.holdout.n, {"verdict": "any", "holdout": True}),
            (seen.coverage.total, {}),
            *((count, {"failure_type": name}) for name, count in figures.failure_types.items()),
            *((count, {"corrections": number}) for number, count in enumerate(figures.histogram)),
            *((each.failures, {"learning": each.pk, "verdict": "failure"}) for each in seen.rules),
            *((each.success_with.n, {"learning": each.pk, "verdict": "any"}) for each in seen.rules),
        ]
        assert [seen.scope.find(**filters).count() for _, filters in numbers] == [count for count, _ in numbers]

    x = Overview(Scope(project, MONDAY, MONDAY + WEEK)).rules[0]
    assert (x.learning_id, x.cited, x.retrieved, x.success_with.n, x.success_without.value) == ("x", 5, 5, 5, 0.2)


def test_holdouts_feed_the_shadow_figures_and_nothing_else(project, api):
    outcomes(project, "regular", 3, 1)
    outcomes(project, "held", 1, 1, holdout=True)

    answer = overview(api, end=MONDAY + 14 * DAY)
    hero = answer["hero"]
    assert (hero["state"], hero["regular_success_rate_pp"], hero["shadow_success_rate_pp"]) == ("early", 75, 50)
    assert (hero["delta_pp"], hero["buckets"][0]["shadow_rate"], hero["buckets"][0]["shadow_n"]) == (25, 0.5, 2)
    assert sum(answer["score_distribution"]["baseline_bins"]) == 4
    hidden = overview(api, include_shadow=False)["hero"]
    assert (hidden["state"], hidden["regular_success_rate_pp"], hidden["delta_pp"]) == ("shadow_off", 75, None)

    outcomes(project, "more", 498, holdout=True, at=MONDAY + 12 * DAY)
    assert overview(api, end=MONDAY + 14 * DAY)["hero"]["state"] == "early"
    outcomes(project, "last", 1, holdout=True, at=MONDAY + 13 * DAY)
    assert overview(api, end=MONDAY + 14 * DAY)["hero"]["state"] == "full"


def test_scorer_tiles_tell_no_baseline_from_a_baseline_of_zero(project, api):
    store(project, turn("before", MONDAY - DAY, scores={"tone": 0.0, "gone": 1.0}))
    store(project, turn("a", scores={"tone": 0.5, "facts": 1.0}, source="web"), turn("b", scores={"tone": 1.0}))

    answer = overview(api, source_sets=[{"label": "Web", "sources": ["web"]}])

    def rows(tiles):
        return [(t["scorer_name"], t["current"], t["n"], t["delta"], t["has_baseline"]) for t in tiles]

    assert rows(answer["braintrust_tiles"]) == [("facts", 1, 1, 0, False), ("tone", 0.75, 2, 0.75, True)]
    assert rows(answer["source_set_comparison"]["sets"][0]["braintrust_tiles"])[1] == ("tone", 0.5, 1, 0, False)


def test_only_a_version_that_is_new_is_marked(project):
    days = {"v0": -3, "v1": 0, "v2": 2}
    admit(project.pk, [turn(version, MONDAY + day * DAY, agent_version=version) for version, day in days.items()])
    store(project, turn("again", MONDAY + DAY, agent_version="v0"))

    def marks(start):
        return [(mark.ts, mark.agent_version) for mark in Overview(Scope(project, start, MONDAY + WEEK)).marks]

    assert marks(MONDAY) == marks(MONDAY - WEEK) == [(MONDAY, "v1"), (MONDAY + 2 * DAY, "v2")]
    assert marks(MONDAY + DAY) == [(MONDAY + 2 * DAY, "v2")]


def test_lift_compares_like_with_like(project, api):
    everywhere, hard_only, harmful = rule("everywhere"), rule("hard only"), rule("harmful")
    outcomes(project, "a", 36, 4, source="easy", learnings=(everywhere,))
    outcomes(project, "b", 20, 20, source="easy", learnings=(everywhere, harmful))
    outcomes(project, "c", 8, 32, source="hard", learnings=(everywhere,))
    outcomes(project, "d", 8, 32, source="hard", learnings=(everywhere, hard_only))

    rules = api.get("/api/evaluations/rules", {"from_ts": MONDAY, "to_ts": MONDAY + WEEK}).json()["rules"]

    assert [(r["rule_id"], r["n_with"], r["lift_pp"], r["is_clear"]) for r in rules] == [
        ("hard only", 40, 0, False),
        ("harmful", 40, pytest.approx(-40), True),
    ]
    # In one stratum, Sato's variance is the usual p(1 - p) / n for each side.
    assert rules[1]["lift_high_pp"] == pytest.approx(-40 + 196 * (0.25 / 40 + 0.09 / 40) ** 0.5, abs=0.01)


def test_the_interval_of_a_lift_covers_the_truth_over_many_small_strata():
    dice, covered = random.Random(1), 0
    for _ in range(300):
        strata = []
        for _ in range(40):
            base, used = dice.uniform(0.3, 0.8), dice.randint(1, 4)
            won, rest = (
                sum(dice.random() < base + 0.1 for _ in range(used)),
                sum(dice.random() < base for _ in range(8)),
            )
            strata.append(stratum_terms({1: (used, won, 0, used)}, n=used + 8, successes=won + rest))
        _, low, high = Terms(*sum_terms(strata)[1]).lift
        covered += low <= 0.1 <= high
    assert 0.92 <= covered / 300 <= 0.98


def test_intervals_have_their_known_values():
    assert (rate(81, 263).low, rate(81, 263).high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    difference = change(rate(56, 70), rate(48, 80))
    assert (difference.low, difference.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)
    assert mean(15, 55, 5).high == pytest.approx(3 + 2.776 * (2.5 / 5) ** 0.5, abs=0.01)
    assert (rate(0, 0).value, change(rate(1, 1), rate(0, 0)), change(rate(5, 5), rate(0, 5)).is_clear) == (
        None,
        None,
        False,
    )
    assert discovery_threshold([0.01, 0.03, 0.035, 0.9]) == 0.035

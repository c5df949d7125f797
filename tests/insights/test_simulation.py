"""Short runs of the simulations in tests/benchmarks/insights.py."""

import pytest
from msgspec import to_builtins

from apps.conversations.admission import admit
from apps.core.times import DAY
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.figures.scope import Scope
from apps.evaluation.outcomes.reported import report_outcomes
from apps.insights.moved.comparison import compare
from tests.evaluation.data import MONDAY, rule, turn
from tests.insights import simulation
from tests.insights.simulation import rule_lifts, rule_traffic, split_of, two_weeks

SEEDS = range(6)


def test_the_simulations_count_as_the_database_does(project, api):
    sessions = list(rule_traffic(1, 800, 12, days=14, helped=100))
    turns = [
        turn(str(n), s.day * DAY, source=s.source, agent_version=s.version, learnings=[rule(str(r)) for r in s.rules])
        for n, s in enumerate(sessions)
    ]
    admit(project.pk, turns)
    failure = {"failure_type": "wrong_tool"}
    report_outcomes(
        project.pk, [{"session_id": str(n), "is_success": s.success} | failure for n, s in enumerate(sessions)]
    )
    refresh_rollups(project.pk)

    listed = api.get("/api/evaluations/rules", {"from_ts": MONDAY, "to_ts": MONDAY + 14 * DAY}).json()["rules"]
    assert len(listed) >= 5
    assert [
        (int(r["rule_id"]), [r["lift_pp"], r["lift_low_pp"], r["lift_high_pp"]], r["is_clear"]) for r in listed
    ] == [
        (pk, pytest.approx([100 * lift.value, 100 * lift.low, 100 * lift.high]), lift.is_clear)
        for pk, lift in rule_lifts(sessions).items()
    ]
    stored = compare(*(Scope(project, start, start + 7 * DAY) for start in (MONDAY, MONDAY + 7 * DAY))).split
    assert to_builtins(stored) == to_builtins(split_of((sessions[:400], sessions[400:]), []))


def test_planted_rules_rank_first_and_last_and_decoys_are_not_flagged():
    found = rule_lifts(list(rule_traffic(0, 30_000, 60)))

    assert [next(iter(found)), next(reversed(found))] == [simulation.HELPFUL, simulation.HARMFUL]
    assert {pk for pk, lift in found.items() if lift.is_clear} == {simulation.HELPFUL, simulation.HARMFUL}
    assert found.keys() >= {simulation.HARD_SOURCE, simulation.HARD_DAYS, simulation.HARD_VERSION}
    assert simulation.EVERYWHERE not in found


def test_a_rare_rule_has_a_lift_among_many_sessions_only_if_it_is_clear():
    def made(n, success, *rules):
        return [simulation.Made(0, "", "", success, rules)] * n

    sessions = made(14_000, True) + made(6_000, False) + made(24, True, 1) + made(6, False, 1) + made(30, False, 2)

    assert list(rule_lifts(sessions)) == [2]
    assert list(rule_lifts(sessions[13_000:14_400] + sessions[20_000:])) == [1, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shift": True}, "mix"),
        ({"edit": 7, "rejudged": 300}, "judge"),
        ({"edit": 7, "rejudged": 300, "shift": True}, "judge"),
        ({"regression": 0.1}, "agent"),
        ({"regression": 0.1, "shift": True}, "agent"),
    ],
)
def test_the_planted_cause_is_found_and_the_parts_add_up(options, cause):
    splits = [split_of(*two_weeks(seed, 400, **options)) for seed in SEEDS]

    for each in splits:
        assert getattr(each, cause).is_clear and getattr(each, cause).value < 0
        whole = pytest.approx(each.total.value)
        assert each.mix.value + each.agent.value + each.judge.value == whole
        assert sum(part.contribution for part in each.sources) == whole
        assert sum(part.contribution.value for part in each.failure_types) == whole
    assert cause == "agent" or sum(each.agent.is_clear for each in splits) <= 1


def test_a_steady_share_of_reported_outcomes_is_no_change_of_judge():
    weeks, _ = two_weeks(0, 100, regression=0.2)
    mixed = split_of([[s._replace(judge=n % 3 and 1) for n, s in enumerate(week)] for week in weeks], [])

    assert mixed.agent.is_clear and not mixed.judges.changed


@pytest.mark.parametrize("options", [{"edit": 7}, {"edit": 7.5}, {"edit": 7, "rejudged": 300, "only_failures": True}])
def test_a_rubric_edit_that_is_poorly_measured_is_not_blamed_on_the_agent(options):
    splits = [split_of(*two_weeks(seed, 400, **options)) for seed in SEEDS]

    assert all(each.total.is_clear for each in splits)
    assert sum(bool(each.agent and each.agent.is_clear) for each in splits) <= 1
    assert all(each.obstacle == "judges_not_compared" for each in splits) == (options["edit"] == 7)
    assert all(each.judges.overlapping for each in splits) == (options["edit"] == 7.5)

"""Which sessions are judged, in which order, and what the ledger says meanwhile."""

import time

import pytest

from apps.conversations.holds import mark_incomplete
from apps.conversations.models import Session
from apps.core.background import Lane, run_due_work
from apps.evaluation.configuration import settings_of, update_settings
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.figures.scope import Scope
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.trial import try_rubric
from apps.evaluation.ledger import Ledger, State
from apps.evaluation.models import JudgeVersion, Verdict
from apps.llm.models import ModelSettings
from apps.llm.services import model_for
from tests.conftest import api_client
from tests.evaluation.answers import SUCCESS, agreeable, evidence, grade, in_threads, states
from tests.evaluation.data import CHANNEL, MONDAY, outcomes, overview, results, store, turn
from tests.standins.model import Text, error


def many(project, count, **fields):
    store(project, *(turn(f"s{number}", question=f"s{number}", **fields) for number in range(count)))


def judged_ids(model):
    return [evidence(call)[0]["text"] for call in model.calls]


@pytest.mark.parametrize("queue", ["waiting", "over_budget", "no_model"])
def test_each_session_is_in_one_state_and_the_counts_open_their_sessions(project, model, settings, queue):
    update_settings(project.pk, sources_enabled=[""])
    model.answer = lambda call: Text(ending="refusal") if "refuse" in call.user else SUCCESS
    store(project, turn("judged"), turn("error", question="refuse"), turn("unsampled", source="test"))
    outcomes(project, "reported", 1)
    run_due_work()
    store(project, turn("queued"), turn("cut"), turn("recent", time.time()), turn("reported-0", MONDAY + 5))
    store(project, turn("awaited"), awaited=True)
    mark_incomplete(project.pk, [("u", "cut")], channel=CHANNEL)
    if queue == "over_budget":
        ModelSettings.objects.create(project=project, daily_budget=10)
    if queue == "no_model":
        settings.TURNLIGHT_JUDGE_URL = ""

    assert states(project) == {
        **dict.fromkeys(["judged", "reported-0"], "judged"),
        **dict.fromkeys(["recent", "awaited"], "active"),
        "error": "judge_error",
        "unsampled": "not_sampled",
        "cut": "incomplete",
        "queued": queue,
    }
    assert {s.session_id: Ledger(project.pk).state_of(s) for s in Session.objects.all()} == states(project)
    for _ in ("from the rows", "from the rollups"):
        seen = Overview(Scope(project, 0, time.time() + 86_400))
        assert seen.coverage.states == {state: seen.scope.find(state=state).count() for state in State}
        assert sum(seen.coverage.states.values()) == seen.coverage.total == 8
        refresh_rollups(project.pk)


def test_a_spent_budget_stops_the_queue_at_a_fair_sample_until_it_is_raised(project, api, model):
    ModelSettings.objects.create(project=project, daily_budget=5_000)
    many(project, 12)

    run_due_work()

    by_draw = list(Session.objects.order_by("draw").values_list("session_id", flat=True))
    assert 0 < len(model.calls) < 12 and model.tokens <= 5_000
    assert judged_ids(model) == by_draw[: len(model.calls)]
    assert overview(api)["coverage"]["over_budget"] == 12 - len(model.calls)

    ModelSettings.objects.update(daily_budget=100_000)
    run_due_work()
    assert judged_ids(model) == by_draw


def test_a_spent_budget_starts_afresh_the_next_day(project, model, clock):
    ModelSettings.objects.create(project=project, daily_budget=2_000)
    many(project, 6)
    run_due_work()
    first_day = len(model.calls)

    clock.shift(86_400)
    run_due_work()

    assert len(model.calls) == 2 * first_day > 0


def test_a_session_longer_than_the_whole_budget_does_not_block_the_queue(project, model):
    ModelSettings.objects.create(project=project, daily_budget=20_000)
    store(project, turn("s", answer="word " * 40_000))

    run_due_work()

    assert Verdict.objects.get().call.cuts == ["Messages shortened: 1."]


def test_sampling_is_stable_and_a_higher_rate_judges_only_the_rest(project, api, model):
    many(project, 20)
    store(project, turn("special", question="special", evaluation_only=True))
    update_settings(project.pk, sampling_rate=0.4, evaluation_only_sampling_rate=1.0)

    run_due_work()

    sampled = {"special", *Session.objects.filter(draw__lt=0.4).values_list("session_id", flat=True)}
    assert set(judged_ids(model)) == sampled
    assert overview(api)["coverage"]["not_sampled"] == 21 - len(sampled)

    update_settings(project.pk, sampling_rate=1.0)
    run_due_work()
    assert (len(model.calls), overview(api)["coverage"]["judged"]) == (21, 21)


def test_with_judging_off_a_session_is_judged_only_on_demand(project, api, model):
    api.post("/api/update_config", {"agent_success_config": None})
    store(project, turn("s"))

    run_due_work()

    assert (states(project), model.calls) == ({"s": "not_sampled"}, [])
    assert grade(api)["result_id"] == results(api)[0]["result_id"]


@pytest.mark.django_db(transaction=True)
def test_two_workers_and_a_double_click_make_one_paid_call_a_session(project, model):
    many(project, 4)
    model.answer = lambda call: time.sleep(0.2) or SUCCESS
    first, second = api_client(project), api_client(project)

    *_, one, other = in_threads(run_due_work, run_due_work, lambda: grade(first, "s0"), lambda: grade(second, "s0"))

    assert sorted(judged_ids(model)) == ["s0", "s1", "s2", "s3"]
    assert one["result_id"] == other["result_id"] == Verdict.objects.get(session__session_id="s0").pk


def test_a_grade_is_cached_until_the_session_the_rubric_or_the_day_changes(project, api, model, clock):
    store(project, turn("s", time.time()), turn("s", time.time() + 1, user="later"))
    first = grade(api)
    assert (first["cached"], first["skipped_reason"], first["retrieved_learning_status"]) == (
        False,
        None,
        "not_applicable",
    )
    assert grade(api, agent_version="mistyped", evaluation_name="other") == first | {"cached": True}
    assert [result["user_id"] for result in results(api)] == ["u"]

    for change in (
        lambda: store(project, turn("s", time.time() + 2)),
        lambda: update_settings(project.pk, success_definition="The user smiles."),
        lambda: clock.shift(86_401),
    ):
        change()
        assert [grade(api)["cached"], grade(api)["cached"]] == [False, True]
    assert (len(model.calls), len(results(api))) == (4, 1)


def test_a_grade_that_fails_says_why(project, api, model, settings):
    store(project, turn("s"), turn("cut"))
    mark_incomplete(project.pk, [("u", "cut")], channel=CHANNEL)
    model.cue(error(500, "Down."))

    failed = grade(api)
    assert (failed["result_id"], failed["skipped_reason"]) == (None, "JUDGE_SERVER_ERROR")
    assert (failed["retrieved_learning_status"], "Down" in failed["msg"]) == ("skipped", True)
    assert grade(api, "cut")["skipped_reason"] == "INCOMPLETE"
    assert (grade(api, "other")["skipped_reason"], grade(api, "other")["retrieved_learning_status"]) == (
        "NO_REQUESTS",
        None,
    )
    ModelSettings.objects.create(project=project, daily_budget=10)
    assert grade(api)["skipped_reason"] == "OVER_BUDGET"
    settings.TURNLIGHT_JUDGE_URL = ""
    assert grade(api)["skipped_reason"] == "NO_MODEL"


def test_a_new_rubric_is_a_marked_version_and_the_history_can_be_judged_again(project, api, model):
    store(project, turn("old"))
    run_due_work()
    update_settings(project.pk, success_definition="Nothing is ever good enough.")
    model.answer = lambda call: SUCCESS | {"is_success": "good enough" not in call.system}
    store(project, turn("new", MONDAY + 86_400))
    run_due_work()

    marks = Overview(Scope(project, MONDAY, MONDAY + 7 * 86_400)).marks
    assert [(mark.ts, mark.judge.number) for mark in marks] == [(MONDAY + 86_400, 2)]
    assert [(each["number"], each["n"]) for each in overview(api)["judge_versions"]] == [(1, 1), (2, 1)]
    assert api.get("/api/evaluations/estimate?of=history").json()["sessions"] == 1

    assert api.post("/api/evaluations/judge_history").json() == {"sessions": 1}
    assert overview(api)["hero"]["regular_n"] == 2
    run_due_work()
    answer = overview(api)
    assert (answer["judge_versions"], answer["hero"]["regular_success_rate_pp"]) == (
        [{"number": 2, "model": "stand-in", "n": 2}],
        0,
    )


def test_the_estimate_of_a_backlog_is_near_what_it_then_costs(project, api, model):
    many(project, 10, answer="word " * 600)
    assert api.get("/api/evaluations/estimate?of=backlog").json()["cost"] is None
    ModelSettings.objects.create(project=project, input_price=2, output_price=2)

    estimate = api.get("/api/evaluations/estimate?of=backlog").json()
    assert not model.calls
    run_due_work()

    assert (estimate["sessions"], estimate["days"]) == (10, 1)
    assert model.tokens <= estimate["tokens"] <= 1.6 * model.tokens
    assert estimate["cost"] == pytest.approx(estimate["tokens"] * 2e-6, rel=1e-3)


def test_the_estimate_of_a_backlog_has_its_shadow_comparisons(project, api, model):
    update_settings(project.pk, sampling_rate=0.0, shadow_both_orders=True)
    many(project, 4, shadow="word " * 600)
    model.answer = agreeable
    run_due_work(Lane.LOCAL)

    estimate = api.get("/api/evaluations/estimate?of=backlog").json()
    run_due_work()

    assert (estimate["sessions"], len(model.calls)) == (0, 8)
    assert model.tokens <= estimate["tokens"] <= 1.6 * model.tokens


def test_a_trial_judges_five_sessions_by_an_unsaved_rubric_and_stores_nothing(project, model):
    many(project, 8)
    unsaved = settings_of(project.pk)
    unsaved.success_definition = "A draft."
    model.answer = agreeable
    model.cue(Text(ending="refusal"))

    trials = try_rubric(Bench(model_for(project), unsaved))

    assert [trial.error.code if trial.error else trial.verdict.is_success for trial in trials] == ["refusal"] + [
        True
    ] * 4
    assert all("A draft." in call.system for call in model.calls)
    assert (Verdict.objects.count(), JudgeVersion.objects.count(), set(states(project).values())) == (0, 0, {"waiting"})

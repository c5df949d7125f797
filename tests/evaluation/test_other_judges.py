"""Learnings, tags and shadow comparisons."""

import time

import pytest

from apps.conversations.models import Learning, Message
from apps.core.background import run_due_work
from apps.core.times import to_iso
from apps.evaluation.configuration import update_settings
from apps.evaluation.models import Assessment, ShadowComparison
from tests.evaluation.answers import FAILURE, agreeable, calls_for, evidence, grade, judge_with_retries, states
from tests.evaluation.data import MONDAY, outcomes, overview, results, rule, store, turn
from tests.standins.model import error

CONFIRM = rule("confirm", text="Confirm the order number.", kind="user_playbook")
METRIC = rule("metric", text="Prefers metric units.", kind="profile")


def learning_results(api, **body):
    return api.post("/api/get_retrieved_learning_evaluation_results", body).json()["results"]


def recent(api, query=""):
    return api.get(f"/api/evaluations/shadow_comparisons/recent{query}").json()["verdicts"]


def test_each_learning_is_judged_against_each_response_that_used_it(project, api, model):
    store(project, turn("s", learnings=(CONFIRM, METRIC)), turn("s", MONDAY + 60, learnings=(CONFIRM,)))
    first, second = Message.objects.filter(role="Agent").order_by("created_at").values_list("pk", flat=True)
    harm = {"impact": "negative", "reason": "Slow.", "diagnosis": "content_defect", "diagnosis_reason": "Vague."}
    relevance = {f"r{n}": {"is_relevant": n != 2, "reason": f"Because {n}."} for n in (1, 2, 3)}
    model.cue(FAILURE, relevance, {f"r{n}": harm | {"evidence_ids": [4, 77]} for n in (1, 2, 3)})

    run_due_work()

    found = {(row["interaction_id"], row["learning_id"]): row for row in learning_results(api)}
    assert {key: row["is_relevant"] for key, row in found.items()} == {
        (first, "confirm"): True,
        (first, "metric"): False,
        (second, "confirm"): True,
    }
    playbook, profile = found[second, "confirm"], found[first, "metric"]
    assert playbook["diagnosis"] == {
        "category": "content_defect",
        "reason": "Vague.",
        "evidence_interaction_ids": [second],
    }
    assert (playbook["impact"], playbook["relevance_reason"]) == ("negative", "Because 3.")
    assert (playbook["created_at"], playbook["interaction_created_at"]) == (MONDAY, MONDAY + 60)
    assert playbook["diagnosis_evidence_complete"] and playbook["evaluated_playbook_digest"]
    assert (profile["diagnosis"], profile["evaluated_playbook_digest"]) == (None, None)
    assert [row["interaction_id"] for row in learning_results(api, start_time=to_iso(MONDAY + 60))] == [second]
    assert [len(learning_results(api, **ask)) for ask in ({"session_id": "s"}, {"user_id": "x"}, {"limit": 2})] == [
        3,
        0,
        2,
    ]
    assert (grade(api)["retrieved_learning_status"], len(model.calls)) == ("complete", 3)


def test_a_learning_without_text_says_so_and_is_judged_once_it_has_one(project, api, model):
    store(project, turn("s", learnings=(rule("bare"),)))

    assert grade(api)["retrieved_learning_status"] == "not_applicable"
    assert "text is not known: Rule bare" in Assessment.objects.get().learning_note

    Learning.objects.update(text="Be brief.")
    assert (grade(api)["retrieved_learning_status"], len(learning_results(api))) == ("complete", 1)


def test_a_failed_impact_judge_leaves_null_and_only_it_is_asked_again(project, api, model, clock):
    store(project, turn("s", learnings=(CONFIRM,)))
    model.answer = lambda call: error(500, "Down.") if "diagnosis" in call.system else agreeable(call)

    judge_with_retries(clock)

    assert [(row["is_relevant"], row["impact"]) for row in learning_results(api)] == [(True, None)]
    assert (Assessment.objects.get().learning_status, states(project)) == ("degraded", {"s": "judged"})

    model.answer = agreeable
    api.post("/api/evaluations/retry_errors")
    run_due_work()
    assert [(row["is_relevant"], row["impact"]) for row in learning_results(api)] == [(True, "positive")]
    assert [len(calls_for(model, field)) for field in ("is_success", "is_relevant", "impact")] == [1, 1, 4]


def test_many_learnings_are_judged_in_batches(project, api, model):
    store(project, turn("s", learnings=tuple(rule(str(number), text="Be brief.") for number in range(30))))

    run_due_work()

    assert [len(call.fields) for call in calls_for(model, "impact")] == [25, 5]
    assert len(learning_results(api)) == 30


def test_learnings_are_judged_for_a_reported_session_and_by_their_own_sampling_rate(project, api, model):
    update_settings(project.pk, sampling_rate=0.0, learning_sampling_rate=1.0)
    outcomes(project, "reported", 1, learnings=(CONFIRM,))
    store(project, turn("unsampled", learnings=(CONFIRM,)))

    run_due_work()

    assert {row["session_id"] for row in learning_results(api)} == {"reported-0", "unsampled"}
    assert (calls_for(model, "is_success"), states(project)) == (
        [],
        {"reported-0": "judged", "unsampled": "not_sampled"},
    )


def test_tags_come_from_the_verdict_and_a_failure_there_costs_no_second_verdict(project, api, model, clock):
    update_settings(
        project.pk, tagging_definition="search: the agent searched. late-refund: it was slow. 或退款：退了钱"
    )
    store(project, turn("s"))
    model.cue(FAILURE, error(500, "Down."), {"tags": ["Search", " search ", "", "sear", "refund", "angry", "退款"]})

    run_due_work()
    assert results(api)[0]["tags"] is None

    judge_with_retries(clock)
    assert (results(api)[0]["tags"], len(model.calls)) == (["search", "退款"], 3)
    assert evidence(model.calls[-1])[0]["what_went_wrong"] == "It searched the web."


def test_shadows_are_compared_blind_in_random_order_and_dated_by_their_turn(project, api, model):
    update_settings(project.pk, sampling_rate=0.0)
    yesterday = int(time.time()) - 86_400
    store(project, *(turn("wins", yesterday + n, answer="good", shadow="poor") for n in range(24)))
    store(project, turn("loses", MONDAY, answer="poor", shadow="good"), turn("ties", MONDAY, shadow="much the same"))

    run_due_work()

    verdicts = recent(api, "?limit=1000")
    assert (len(verdicts), len(recent(api)), len(recent(api, "?limit=-3"))) == (24, 10, 1)
    assert {(v["reflexio_is_request_1"], v["output"]["better_request"]) for v in verdicts} == {
        (True, "1"),
        (False, "2"),
    }
    assert (verdicts[0]["created_at"], verdicts[0]["judge_prompt_version"]) == (to_iso(yesterday + 23), "v1.0.0")
    assert not any(word in call.system + call.user for call in model.calls for word in ("shadow", "served reply"))
    assert overview(api)["shadow_win_rate_trend"]["daily"] == [
        {"date": "2026-03-02", "n": 2, "wins": 0, "losses": 1, "ties": 1}
    ]
    for session in ("wins", "loses", "ties"):
        grade(api, session)
    assert {result["session_id"]: result["regular_vs_shadow"] for result in results(api)} == {
        "wins": "regular_is_better",
        "loses": "shadow_is_better",
        "ties": "tied",
    }


@pytest.mark.parametrize(("biased", "lean"), [(True, 0), (False, 2)])
def test_asked_in_both_orders_a_judge_that_prefers_a_position_gives_a_tie(project, model, biased, lean):
    update_settings(project.pk, sampling_rate=0.0, shadow_both_orders=True)
    store(project, turn("s", answer="good", shadow="poor"))
    if biased:
        model.answer = lambda call: {"better_request": "1", "is_significantly_better": True}

    run_due_work()

    assert (ShadowComparison.objects.get().lean, len(model.calls)) == (lean, 2)


def test_a_failed_comparison_is_no_tie_and_can_be_retried(project, api, model, clock):
    update_settings(project.pk, sampling_rate=0.0)
    store(project, turn("s", answer="good", shadow="poor"))
    model.answer = lambda call: {"better_request": "tie", "is_significantly_better": True}

    judge_with_retries(clock)
    trend = overview(api)["shadow_win_rate_trend"]
    assert (trend["window_total"]["n"], trend["waiting"], trend["failed"]) == (0, 0, 1)
    assert (ShadowComparison.objects.get().error_code, len(model.calls)) == ("contradictory_reply", 3)

    model.answer = agreeable
    api.post("/api/evaluations/retry_errors")
    run_due_work()
    assert overview(api)["shadow_win_rate_trend"]["window_total"]["wins"] == 1


def test_the_pinned_version_chooses_the_prompt_and_is_never_mixed_with_another(project, api, model):
    update_settings(project.pk, sampling_rate=0.0, success_definition="The parcel is found.")
    store(project, turn("s", answer="good", shadow="poor"))
    run_due_work()

    api.post("/api/update_config", {"shadow_comparison_judge_prompt_version": "v1.1.0"})
    assert overview(api)["shadow_win_rate_trend"]["window_total"]["n"] == 0
    api.post("/api/evaluations/judge_history")
    run_due_work()

    assert overview(api)["shadow_win_rate_trend"]["window_total"]["n"] == 1
    assert ["The parcel is found." in call.system for call in model.calls] == [False, True]

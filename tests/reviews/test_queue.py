from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from apps.core.background import run_due_work
from apps.core.errors import Conflict, NotFound
from apps.core.times import DAY, HOUR
from apps.evaluation.outcomes.reported import report_outcomes
from apps.reviews.models import Label
from apps.reviews.queue import answer_label, label_by_hand, next_label, undo_label
from tests.evaluation.data import MONDAY, outcomes, store, turn
from tests.reviews.support import findings, label, week


def unjudged(project, name, count, at=MONDAY, **fields):
    store(project, *(turn(f"{name}-{number}", at, **fields) for number in range(count)))


def chances(name):
    return list(Label.objects.filter(session__session_id__startswith=name).values_list("chance", flat=True))


def test_labels_correct_generous_verdicts(project):
    outcomes(project, "good", 12)
    outcomes(project, "bad", 4, 4, at=MONDAY + DAY)
    outcomes(project, "held-out", 5, holdout=True)

    label(project, 20)

    found = findings(project)
    assert next_label(week(project), reviewer="ana") is None
    assert (found.judged_success, found.unreached, found.disagreements.count()) == (0.8, 0, 4)
    assert (found.success.value, found.agreement.value) == pytest.approx((0.6, 0.8))
    assert found.kappa.value == pytest.approx(6 / 11)


def test_a_chance_counts_every_draw_that_the_session_was_there_for(project):
    unjudged(project, "good", 20)
    label(project, 10)
    assert chances("good") == pytest.approx([0.5] * 10)

    unjudged(project, "bad", 40)
    label(project, 10)

    # The second ten were drawn from the 50 unseen, so an early session was missed with a chance of 0.5 × 0.8.
    assert chances("good") == pytest.approx([0.6] * len(chances("good")))
    late = len(chances("bad"))
    assert late and chances("bad") == pytest.approx([0.2] * late)
    assert findings(project).success.value == pytest.approx(1 - late / 0.2 / (late / 0.2 + (20 - late) / 0.6))


def test_draws_under_a_filter_raise_only_its_sessions_chances(project):
    unjudged(project, "good", 20, source="email")
    unjudged(project, "bad", 40, source="web")
    label(project, 10, sources=["email"])

    assert findings(project, sources=["email"]).success.value == 1
    assert (findings(project).status, findings(project).success) == ("outdated", None)
    label(project, 10)
    assert (max(chances("good")), max(chances("bad"))) == pytest.approx((0.6, 0.2))
    assert findings(project).status == "ok"


def test_labels_still_serve_when_the_verdicts_change(project):
    outcomes(project, "good", 16)
    outcomes(project, "bad", 0, 9)
    label(project, 14)
    before = {each.pk: each.chance for each in Label.objects.all()}

    report_outcomes(project.pk, [{"session_id": f"bad-{number}", "is_success": True} for number in range(9)])

    found, good, bad = findings(project), chances("good"), chances("bad")
    assert {each.pk: each.chance for each in Label.objects.all()} == before
    assert good[0] < bad[0]
    assert found.success.value == pytest.approx(len(good) / good[0] / (len(good) / good[0] + len(bad) / bad[0]))
    assert (found.judged_success, found.disagreements.count()) == (1, len(bad))


def test_with_a_model_only_judged_sessions_are_drawn(project, model):
    store(project, turn("judged", finishes=True))
    run_due_work()
    unjudged(project, "waiting", 5)

    assert label(project, 1)[0].session.session_id == "judged"
    assert next_label(week(project), reviewer="ana") is None


def test_a_new_turn_keeps_the_label_but_not_its_say(project):
    unjudged(project, "good", 1)
    [first] = label(project, 1)

    store(project, turn("good-0", MONDAY + 60, "One more thing"))

    assert (findings(project).n, findings(project).left_out["session_changed"]) == (0, 1)
    [second] = label(project, 1)
    assert second.revision > first.revision
    assert (Label.objects.count(), findings(project).n) == (2, 1)


def test_hand_picked_and_skipped_sessions_enter_no_rate(project):
    outcomes(project, "good", 20)
    label(project, 2, truth=lambda session: "skip")
    label(project, 10)
    for session in project.sessions.all()[:5]:
        label_by_hand(session, reviewer="ben", answer="failure")

    found = findings(project)
    assert (found.n, found.success.value, found.disagreements.count()) == (10, 1, 5)
    assert found.left_out == {"skipped": 2, "session_changed": 0, "no_verdict": 0, "hand_picked": 5}


@pytest.mark.parametrize("arrival", [MONDAY + 3 * DAY, MONDAY], ids=["later traffic", "imported history"])
def test_labels_that_most_sessions_came_after_give_no_rate(project, clock, arrival):
    clock.move_to(MONDAY + HOUR)
    outcomes(project, "good", 12)
    label(project, 10)
    assert findings(project).status == "ok"

    outcomes(project, "more", 48, at=arrival)

    assert (findings(project).status, findings(project).success) == ("outdated", None)


def test_undo_changes_the_answer_and_counts_the_draw_once(project, clock):
    unjudged(project, "good", 4)
    first, second = label(project, 2)

    undo_label(project, second.pk, reviewer="ana")
    assert findings(project).n == 1
    assert next_label(week(project), reviewer="ana") == second
    answer_label(project, second.pk, reviewer="ana", answer="failure")
    assert chances("good") == pytest.approx([0.5, 0.5])

    with pytest.raises(NotFound):
        undo_label(project, first.pk, reviewer="ben")
    clock.shift(HOUR + 1)
    with pytest.raises(Conflict):
        undo_label(project, first.pk, reviewer="ana")


def test_an_abandoned_session_goes_back_in_the_queue(project, clock):
    unjudged(project, "good", 1)
    held = next_label(week(project), reviewer="ana")
    assert next_label(week(project), reviewer="ben") is None

    clock.shift(HOUR + 1)

    assert next_label(week(project), reviewer="ben").session == held.session
    with pytest.raises(NotFound):
        answer_label(project, held.pk, reviewer="ana", answer="success")


@pytest.mark.django_db(transaction=True)
def test_reviewers_at_the_same_moment_get_different_sessions(project):
    unjudged(project, "good", 6)
    pool = week(project)

    def take(reviewer):
        try:
            return next_label(pool, reviewer=reviewer).session_id
        finally:
            connection.close()

    with ThreadPoolExecutor(3) as threads:
        assert len(set(threads.map(take, "abcdef"))) == 6

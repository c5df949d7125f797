"""Rollups against a plain recount."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from apps.conversations.admission import admit, retract
from apps.conversations.days import mark_days_dirty
from apps.conversations.holds import mark_incomplete, release_sessions
from apps.conversations.models import DirtyDay, Session
from apps.core.background import run_due_work
from apps.core.times import DAY
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures import rollups
from apps.evaluation.figures.overview import Overview
from apps.evaluation.figures.scope import Scope
from apps.evaluation.figures.tally import Pair
from apps.evaluation.judging.on_demand import grade_now
from apps.evaluation.ledger import Ledger
from apps.evaluation.models import JudgeVersion, Rollup
from apps.evaluation.outcomes.reported import report_outcomes
from tests.evaluation.answers import FAILURE, SUCCESS
from tests.evaluation.data import CHANNEL, MONDAY, outcomes, rule, store, turn

names = st.sampled_from("abcd")
origins = st.sampled_from("12345678")
moments = st.sampled_from([MONDAY, MONDAY + 50_000.5, MONDAY + DAY - 0.5, MONDAY + DAY, MONDAY + 2 * DAY + 7])
turns = st.builds(
    turn,
    names,
    moments,
    st.sampled_from(["fine", "broken"]),
    origin=origins,
    source=st.sampled_from(["", "", "web"]),
    agent_version=st.sampled_from(["v1", "v1", "v2"]),
    holdout=st.sampled_from([False, False, False, True]),
    learnings=st.lists(st.builds(rule, st.sampled_from("xy"), cited=st.booleans()), max_size=3).map(tuple),
    scores=st.dictionaries(st.just("helpful"), st.sampled_from([0.25, 1.0])),
)
reports = st.fixed_dictionaries(
    {"session_id": names, "is_success": st.booleans()},
    optional={
        "created_at": moments.map(int),
        "failure_type": st.sampled_from([" System_Error", "wrong_tool"]),
        "number_of_correction_per_session": st.integers(0, 7),
        "user_turns_to_resolution": st.integers(0, 4),
        "is_escalated": st.booleans(),
    },
)
imports = st.tuples(st.just("import"), st.lists(turns, min_size=1, max_size=6, unique_by=lambda t: t.origin))
changes = st.one_of(
    imports,
    st.tuples(st.just("report"), st.lists(reports, min_size=1, max_size=4)),
    st.tuples(st.just("judge"), names),
    st.tuples(st.just("judge all"), st.sampled_from(["Solved.", "Solved politely.", "Solved fast."])),
    st.tuples(st.just("delete"), st.lists(origins, min_size=1, max_size=3)),
    st.tuples(st.just("hold"), names),
)


def apply(project, action, value):
    sessions = Session.objects.filter(project=project)
    if action == "import":
        admit(project.pk, value, channel=CHANNEL)
    elif action == "report":
        known = set(sessions.values_list("session_id", flat=True))
        report_outcomes(project.pk, [result for result in value if result["session_id"] in known])
    elif action == "judge":
        for session in sessions.filter(session_id=value):
            grade_now(session)
    elif action == "judge all":
        update_settings(project.pk, success_definition=value)
        for session in sessions:
            grade_now(session)
    elif action == "delete":
        retract(project.pk, value, channel=CHANNEL)
    else:
        mark_incomplete(project.pk, [("u", value)], channel=CHANNEL)
        release_sessions(project.pk, channel=CHANNEL)


def plain_recount(project, start, end):
    sessions = [s for s in Session.objects.filter(project=project) if start <= s.dated_at < end]
    regular = [s for s in sessions if not s.holdout]
    verdicts = {s: s.outcome for s in regular if hasattr(s, "outcome")}
    used = {(s, use.learning.learning_id) for s in verdicts for use in s.learnings.all()}
    scores = [score.value for s in regular for each in s.turns.all() for score in each.scores.all()]
    failures = [(v.failure_type or "unspecified").strip().lower() for v in verdicts.values() if not v.is_success]
    earlier = {
        (s, e.judge_id): Pair(e.judge_id, v.judge_id, e.is_success, v.is_success)
        for s, v in verdicts.items()
        for e in s.verdicts.order_by("pk")
        if v.judge_id and e.judge_id not in (None, v.judge_id) and e.revision == v.revision
    }
    return {
        "pairs": Counter(earlier.values()),
        "by day": Counter((int(s.dated_at // DAY) * DAY, v.is_success) for s, v in verdicts.items()),
        "by source": Counter(s.source for s in verdicts),
        "by version": Counter(s.agent_version for s in verdicts),
        "failures": Counter(failures),
        "bins": Counter(min(v.corrections, 5) for v in verdicts.values()),
        "escalated": sum(v.is_escalated for v in verdicts.values()),
        "turns": sum(v.turns_to_resolution or 0 for v in verdicts.values()),
        "rules": Counter((name, verdicts[s].is_success) for s, name in used),
        "holdouts": sum(s.holdout and hasattr(s, "outcome") for s in sessions),
        "scores": (len(scores), sum(scores)),
        "states": Counter(map(Ledger(project.pk).state_of, sessions)),
    }


def from_overview(seen):
    def split(key, estimate):
        return Counter({(key, True): estimate.total, (key, False): estimate.n - estimate.total})

    score = seen.figures.scores.get("helpful")
    return {
        "pairs": Counter(seen.figures.pairs),
        "by day": sum((split(bucket.ts, bucket.figures.success) for bucket in seen.buckets), Counter()),
        "by source": Counter({name: figures.n for name, figures in seen.by_source.items()}),
        "by version": Counter({name: figures.n for name, figures in seen.by_version.items()}),
        "failures": Counter(seen.figures.failure_types),
        "bins": Counter(dict(enumerate(seen.figures.histogram))),
        "escalated": seen.figures.escalation.total,
        "turns": seen.figures.turns.total,
        "rules": sum((split(each.learning_id, each.success_with) for each in seen.rules), Counter()),
        "holdouts": seen.holdout.n,
        "scores": (score.n, score.total) if score else (0, 0),
        "states": Counter(seen.coverage.states),
    }


def rule_sums(project):
    days = rollups.read_days(project.pk, MONDAY, MONDAY + 3 * DAY, rules=True)
    return {
        (number, rule, place): amount
        for number, day in days.items()
        for terms in day.terms([cell for cell in day.tallies if not cell.holdout])
        for rule, row in terms.items()
        for place, amount in enumerate(row)
    }


@settings(max_examples=40, phases=[Phase.generate])  # Shrinking a failure would take minutes.
@given(first=imports, steps=st.lists(st.tuples(st.sampled_from([True, True, False]), changes), min_size=3, max_size=8))
def test_rollups_equal_a_plain_recount_after_any_changes(project, model, first, steps):
    with transaction.atomic():
        for refresh_first, change in [(False, first), *steps]:
            if refresh_first:
                rollups.refresh_rollups(project.pk)
            apply(project, *change)

        whole = Overview(Scope(project, MONDAY, MONDAY + 3 * DAY))
        for seen in (whole, Overview(Scope(project, MONDAY + 1, MONDAY + 2 * DAY + 8))):
            assert from_overview(seen) == plain_recount(project, seen.start, seen.end)
        assert whole.period(MONDAY + 1, MONDAY + 2 * DAY).figures.n == sum(
            plain_recount(project, MONDAY + 1, MONDAY + 2 * DAY)["by source"].values()
        )
        kept_up = rule_sums(project)
        mark_days_dirty(project.pk, [MONDAY + n * DAY for n in range(3)])
        assert kept_up == pytest.approx(rule_sums(project), abs=1e-9)
        transaction.set_rollback(True)


def test_a_session_judged_again_makes_one_pair_with_each_other_judge(project, model):
    store(project, turn("s"))
    rollups.refresh_rollups(project.pk)

    for rubric, answer in (("One.", SUCCESS), ("Two.", SUCCESS), ("One.", FAILURE), ("Two.", SUCCESS)):
        model.answer = lambda call, answer=answer: answer
        apply(project, "judge all", rubric)

    one, two = JudgeVersion.objects.order_by("number").values_list("pk", flat=True)
    assert Overview(Scope(project, MONDAY, MONDAY + DAY)).figures.pairs == {Pair(one, two, False, True): 1}


def test_a_worker_counts_settled_days_and_verdicts_keep_them_clean(project, model, clock):
    store(project, turn("s"), awaited=True)
    clock.shift(2)
    run_due_work()
    assert (DirtyDay.objects.count(), Rollup.objects.count()) == (0, 1)

    report_outcomes(project.pk, [SUCCESS | {"session_id": "s"}])

    assert (DirtyDay.objects.count(), Overview(Scope(project, MONDAY, MONDAY + DAY)).figures.n) == (0, 1)


@pytest.mark.parametrize("racer", ["turn", "verdict"])
def test_a_count_that_raced_a_change_is_not_kept(project, monkeypatch, racer):
    outcomes(project, "early", 1)
    store(project, turn("s"))
    count_period = rollups.count_period

    def count_then_change(*arguments, **options):
        counts = count_period(*arguments, **options)
        monkeypatch.undo()
        if racer == "turn":
            store(project, turn("late"))
        else:
            report_outcomes(project.pk, [SUCCESS | {"session_id": "s"}])
        return counts

    monkeypatch.setattr(rollups, "count_period", count_then_change)
    rollups.refresh_rollups(project.pk)

    seen = Overview(Scope(project, MONDAY, MONDAY + DAY))
    assert (seen.coverage.total, seen.figures.n) == ((3, 1) if racer == "turn" else (2, 2))


@pytest.mark.django_db(transaction=True)
def test_a_session_that_gains_its_outcome_during_a_read_counts_once(project, monkeypatch):
    store(project, turn("s"))
    count_period = rollups.count_period

    def report():
        report_outcomes(project.pk, [SUCCESS | {"session_id": "s"}])
        connection.close()

    def count_then_report(*arguments, **options):
        counts = count_period(*arguments, **options)
        monkeypatch.undo()
        with ThreadPoolExecutor() as pool:
            pool.submit(report).result()
        return counts

    monkeypatch.setattr(rollups, "count_period", count_then_report)
    seen = Overview(Scope(project, MONDAY, MONDAY + DAY))

    assert (seen.coverage.total, seen.figures.n) == (1, 0)

import time

import pytest

from apps.connections.access import PACING
from apps.core.background import run_due_work
from apps.core.leases import LEASE_SECONDS, claim
from apps.core.times import DAY, HOUR, MINUTE
from apps.evaluation.pauses import pause
from apps.imports.models import Source as Lifecycle
from apps.llm.models import ModelSettings
from apps.operations import watching
from apps.operations.models import Watch
from tests.evaluation.data import store, turn
from tests.operations.conftest import NOW, incidents, states
from tests.sources import Source, add_turn, mapping
from tests.standins.model import error
from tests.standins.tracing import SERVER_ERROR


@pytest.fixture
def source(api, provider, later):
    for number in range(20):
        add_turn(provider, f"t{number}", NOW - 5 * DAY - 20 * HOUR, session=f"s{number}")
    add_turn(provider, "latest", NOW - HOUR)
    return Source(api, provider.connection_body).activate(mapping())


def check(project, clock, seconds=watching.CHECK_SECONDS):
    """Without any other work, so that the source stays as the test left it."""
    clock.shift(seconds)
    watching.check_project(project.pk)


def converse(project, name, count):
    store(project, *(turn(f"{name}{number}", time.time() - HOUR) for number in range(count)))


def test_a_source_that_cannot_be_read_is_one_incident_however_it_flaps(api, provider, source, hook, later, monkeypatch):
    for _ in range(2):
        monkeypatch.setattr(provider, "respond", lambda request: SERVER_ERROR)
        for _ in range(3):
            later(20 * MINUTE)
        assert states(api) == [("stalled_source", "open")]
        monkeypatch.undo()
        later()
        later()
        assert states(api) == [("stalled_source", "clearing")]
    later(6 * HOUR)
    assert states(api) == [("stalled_source", "resolved")]
    assert hook.kinds == ["stalled_source"]


@pytest.mark.parametrize(
    "fields", [{"state": "paused", "read_failures": 9}, {"read_code": PACING}], ids=["paused", "paced"]
)
def test_a_source_that_we_hold_back_has_not_stalled(project, api, source, clock, fields):
    Lifecycle.objects.update(**fields)
    check(project, clock, 2 * DAY)
    check(project, clock)
    assert not incidents(api)


def test_a_busy_source_that_falls_silent_has_stalled_until_it_brings_more(api, provider, source, later):
    later(2 * DAY)
    later()
    later()
    assert "no conversation for a day" in incidents(api)[0]["detail"]
    later(DAY)
    assert states(api) == [("stalled_source", "open")]

    add_turn(provider, "back", time.time(), session="back")
    later()
    later()
    assert states(api) == [("stalled_source", "clearing")]


def test_a_judge_that_gives_up_is_one_incident_until_it_gives_verdicts(project, api, model, hook, later):
    model.cue(*[error(401, "Wrong key.")] * 10)
    for batch in "ab":
        converse(project, batch, 5)
        later(HOUR)
        later()
    later(DAY)
    assert states(api) == [("failing_judge", "open")]
    assert "5 of its last 5 sessions (key refused)" in incidents(api)[0]["detail"]

    converse(project, "c", 5)
    for seconds in (HOUR, HOUR, 6 * HOUR):
        later(seconds)
    assert states(api) == [("failing_judge", "resolved")]
    assert hook.kinds == ["failing_judge"]


def test_a_judge_that_fails_now_and_then_is_no_incident(project, api, model, later):
    model.cue(*[error(401, "Wrong key.")] * 5)
    converse(project, "a", 12)
    later(HOUR)
    later()
    assert project.sessions.filter(judging="failed").count() == 5
    assert not incidents(api)


def test_a_budget_that_runs_out_every_day_is_one_incident(project, api, model, hook, later):
    ModelSettings.objects.create(project=project, daily_budget=10)
    converse(project, "a", 1)
    for _ in range(3):
        later(20 * HOUR)
        later()
        assert states(api) == [("spent_budget", "open")]

    ModelSettings.objects.update(daily_budget=None)
    later()
    later(DAY)
    assert states(api) == [("spent_budget", "resolved")]
    assert hook.kinds == ["spent_budget"]


def test_a_worker_that_lost_its_lease_announces_nothing(project, api, model, hook, later, clock, monkeypatch):
    ModelSettings.objects.create(project=project, daily_budget=10)
    pause(project.pk, DAY, spent_budget=10)

    def overtaken(*_):
        clock.shift(2 * LEASE_SECONDS)
        assert claim(Watch.objects.all(), project.pk)
        return {}

    with monkeypatch.context() as patch:
        patch.setattr(watching, "harmful_rules", overtaken)
        later()
    assert not incidents(api)
    later(2 * LEASE_SECONDS)
    assert hook.kinds == ["spent_budget"]


def test_nothing_is_due_between_checks(project, later, django_assert_num_queries):
    later()
    with django_assert_num_queries(1):
        assert not watching.projects_to_check()
    checked_at = Watch.objects.get().checked_at
    run_due_work()
    assert Watch.objects.get().checked_at == checked_at

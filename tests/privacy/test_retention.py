import time

from apps.core.background import run_due_work
from apps.core.times import DAY, day_of
from apps.privacy.models import Purge
from tests.evaluation.data import store, turn
from tests.privacy.support import SETTINGS, publish, sessions


def test_everything_is_kept_until_someone_confirms_otherwise(api, project):
    store(project, turn("old", time.time() - 3_000 * DAY))

    refusal = api.patch(SETTINGS, {"retention_days": 30, "masking": False})
    run_due_work()

    assert (refusal.status_code, refusal.json()["detail"]["code"]) == (409, "confirmation_required")
    assert api.get(SETTINGS).json() == {"masking": True, "retention_days": None}
    assert api.get("/api/privacy/retention/preview", {"days": 30}).json()["sessions"] == 1
    assert sessions(project) == {("u", "old")} and not Purge.objects.exists()


def test_whole_sessions_go_a_day_at_a_time_until_retention_is_turned_off(committed, api, project, clock):
    clock.move_to((day_of(time.time()) + 1.5) * DAY)
    cutoff = (day_of(time.time()) - 7) * DAY
    store(project, turn("before", cutoff - 1), turn("on", cutoff), turn("after", cutoff + DAY))
    store(project, turn("long", cutoff - 90 * DAY), turn("long", cutoff + 2 * DAY))

    assert api.patch(SETTINGS, {"retention_days": 7, "confirm": True}).json()["retention_days"] == 7
    run_due_work()
    assert {id for _, id in sessions(project)} == {"on", "after", "long"}

    clock.shift(DAY)
    run_due_work()
    assert {id for _, id in sessions(project)} == {"after", "long"}
    assert project.sessions.get(session_id="long").message_count == 4

    assert api.patch(SETTINGS, {"retention_days": None}).status_code == 200
    clock.shift(30 * DAY)
    run_due_work()
    assert {id for _, id in sessions(project)} == {"after", "long"}
    assert Purge.objects.get().due_at is None


def test_old_messages_are_taken_in_only_for_a_session_that_goes_on(api, project):
    publish(api, "ana", "recent")
    api.patch(SETTINGS, {"retention_days": 7, "confirm": True})
    old = [{"role": "User", "content": "Hello", "created_at": int(time.time()) - 9 * DAY}]

    assert publish(api, "ana", "recent", interaction_data_list=old)["success"]
    assert "older than the project retains" in publish(api, "ana", "old", interaction_data_list=old)["message"]
    assert sessions(project) == {("ana", "recent")}

import time
from itertools import count

import pytest
from django.db import OperationalError, connection

from apps.conversations.days import mark_days_dirty
from apps.core.background import Lane, run_due_work
from apps.core.leases import CRASH_DELAY_SECONDS
from apps.core.times import DAY, HOUR, day_of
from apps.evaluation.figures import rollups
from apps.evaluation.models import Verdict
from apps.insights.models import Grouping
from apps.insights.themes.backlog import Failure, store_themes
from apps.insights.themes.question import Named
from apps.privacy import erasure
from apps.privacy.models import Purge
from apps.privacy.purging import passes, records
from apps.privacy.purging import sessions as session_purging
from tests.evaluation.answers import FAILURE
from tests.evaluation.data import outcomes, overview
from tests.privacy.searching import places_with
from tests.privacy.support import ERASURES, erase, publish, secret, sessions
from tests.sources import Source, add_turn, mapping, row

EVERYONE = {("ana", "a"), ("ana", "b"), ("bo", "a")}


@pytest.mark.parametrize(
    ("ids", "gone"),
    [
        ({"user_id": "ana"}, {("ana", "a"), ("ana", "b")}),
        ({"session_id": "a"}, {("ana", "a"), ("bo", "a")}),
        ({"user_id": "ana", "session_id": "a"}, {("ana", "a")}),
    ],
)
def test_what_the_ids_name_goes_at_once_and_is_refused_from_then_on(api, project, ids, gone):
    for key in EVERYONE:
        publish(api, *key)
    assert api.post(f"{ERASURES}/preview", ids).json()["messages"] == 2 * len(gone)
    assert sessions(project) == EVERYONE

    receipt = api.post(ERASURES, ids).json()

    assert (receipt["status"], receipt["sessions"]) == ("running", len(gone))
    assert {key for key in EVERYONE if not publish(api, *key)["success"]} == gone
    assert sessions(project) == EVERYONE - gone


def test_a_blank_or_misspelt_id_erases_nothing(api, project):
    publish(api, "ana", "a")

    for body in ({}, {"user_id": ""}, {"user_id": "ana", "session_id": ""}, {"user_id": "ana", "session": "b"}):
        assert api.post(ERASURES, body).status_code == 422

    assert sessions(project) == {("ana", "a")} and not project.erasures.exists()


def test_erasures_are_listed_and_audited_without_their_ids(api):
    first, second = (api.post(ERASURES, {name: "ana"}).json()["id"] for name in ("user_id", "session_id"))

    page = api.get(ERASURES, {"limit": 1}).json()
    rest = api.get(ERASURES, {"before": page["next_before"]}).json()
    audit = api.get("/api/audit", {"limit": 2}).json()["entries"]

    assert [each["id"] for each in page["erasures"] + rest["erasures"]] == [second, first]
    assert rest["next_before"] is None
    assert [(each["action"], each["subject"], each["details"]) for each in audit] == [
        ("session.erased", f"Erasure {second}", {}),
        ("user.erased", f"Erasure {first}", {}),
    ]


def test_a_user_who_is_accepted_again_brings_only_new_conversations(committed, api, project):
    source = Source(api)
    source.upload([row("old", session="old")])
    source.activate(mapping())
    api.post(ERASURES, {"user_id": "u1"})
    assert api.post(f"{ERASURES}/lift", {"user_id": "u1"}).json()["detail"]["code"] == "erasure_running"
    run_due_work()
    assert api.post(f"{ERASURES}/lift", {"user_id": "u2"}).json()["detail"]["code"] == "not_erased"

    assert api.post(f"{ERASURES}/lift", {"user_id": "u1"}).status_code == 200

    source.upload([row("old", session="old"), row("new", session="new")])
    source.work()
    assert sessions(project) == {("u1", "new")}


def test_an_erased_profile_is_described_again_only_once_a_new_session_uses_it(api, project):
    profile = {"kind": "profile", "learning_id": "likes"}
    described = {"learnings": [profile | {"text": "Likes tea."}]}
    publish(api, "ana", "a", reply={"retrieved_learnings": [profile]})
    api.post(ERASURES, {"user_id": "ana"})

    assert api.put("/api/learnings", described).json()["saved"] == 0
    assert not project.learnings.exists()

    publish(api, "bo", "b", reply={"retrieved_learnings": [profile]})
    assert api.put("/api/learnings", described).json()["saved"] == 1


def test_an_erased_sessions_held_and_later_records_survive_no_sync_or_retry(committed, api, project, braintrust, later):
    words, start = secret(), time.time() - HOUR
    for session, text in (("gone", words), ("kept", "Hello")):
        add_turn(braintrust, f"{session}-1", start, session=session, input=text)
        add_turn(braintrust, f"{session}-held", start + 5, session=session, input=text, output=None)
    source = Source(api, braintrust.connection_body).activate(mapping())
    later(source, HOUR)
    assert source.counts() == {"imported": 2, "held": 2}

    erase(api, user_id="u1", session_id="gone")

    assert places_with(words) == set()
    add_turn(braintrust, "gone-2", time.time(), session="gone", input=words)
    add_turn(braintrust, "gone-held-2", time.time(), session="gone", input=words, output=None)
    add_turn(braintrust, "kept-2", time.time(), session="kept")
    later(source, HOUR)
    source.change("POST", "retry-all")
    later(source, HOUR)
    assert source.counts() == {"imported": 2, "held": 1}
    assert sessions(project) == {("u1", "kept")}
    assert places_with(words, files=False) == set()


def test_a_verdict_that_arrives_after_the_erasure_is_not_stored(committed, api, project, model):
    words = secret()

    def answer_too_late(call):
        erasure.erase(project, user_id="ana")
        connection.close()
        return FAILURE | {"failure_reason": words}

    model.answer = answer_too_late
    publish(api, "ana", "a", words)

    run_due_work()

    assert len(model.calls) == 1 and project.erasures.get().status == "complete"
    assert not Verdict.objects.exists()
    assert places_with(words) == set()


def test_a_purge_that_is_cut_off_at_every_step_still_finds_every_copy(committed, api, project, clock, monkeypatch):
    words, source = secret(), Source(api)
    hers = [row(f"{number}", session=f"s{number}", input=words) for number in range(3)]
    held = [row(f"held-{number}", session=None, input=words) for number in range(3)]
    source.upload([*hers, *held, row("his", metadata={"user_id": "bo", "session_id": "his"})])
    source.activate(mapping())
    monkeypatch.setattr(session_purging, "SESSIONS_PER_BATCH", 1)
    monkeypatch.setattr(records, "RECORDS_PER_BATCH", 3)
    reach, calls, cut_at = passes._Pass._reach, count(), set()

    def reach_every_other_time(run, stage):
        if next(calls) % 2 == 0:
            raise OperationalError("The connection was lost.")
        reach(run, stage)

    monkeypatch.setattr(passes._Pass, "_reach", reach_every_other_time)
    started = erasure.erase(project, user_id="u1")

    while project.erasures.get().status == "running":
        try:
            run_due_work(Lane.LOCAL)
        except OperationalError:
            cut_at.add(Purge.objects.get().stage)
            clock.shift(CRASH_DELAY_SECONDS + 1)

    assert cut_at == set(Purge.Stage)
    assert api.get(f"{ERASURES}/{started.pk}").json()["messages"] == 6
    assert places_with(words) == set()
    assert sessions(project) == {("bo", "his")} and source.counts() == {"imported": 1}
    assert source.status()["counts"]["messages"] == 2


def test_a_day_that_never_settles_keeps_no_figure_of_the_erased(committed, api, project, monkeypatch):
    words, now = secret(), int(time.time())
    outcomes(project, "hers", 0, 1, at=now, user="ana", source=words)
    outcomes(project, "his", 1, at=now, user="bo")
    rollups.refresh_rollups(project.pk)
    assert "evaluation_rollup" in places_with(words, files=False)
    refresh = rollups._refresh

    def refresh_while_turns_arrive(mark):
        mark_days_dirty(project.pk, [now])
        refresh(mark)

    monkeypatch.setattr(rollups, "_refresh", refresh_while_turns_arrive)

    erase(api, user_id="ana")

    assert places_with(words) == set()
    assert overview(api, now - 3 * DAY, now + 3 * DAY)["hero"]["regular_success_rate_pp"] == 100


def test_a_theme_goes_only_if_it_has_words_that_the_erased_user_alone_gave(project):
    reasons = {"ana": "No refund for Zwicky.", "bo": "No refund.", "cy": "A parcel was lost."}
    for user, reason in reasons.items():
        outcomes(project, user, 0, 1, user=user, result={"failure_reason": reason})
    names = {"ana": Named("Refunds"), "bo": Named("No refund"), "cy": Named("Lost parcels", "Such as Zwicky's.")}
    store_themes(
        project.pk,
        {
            Failure(each.pk, day_of(each.session.dated_at), each.failure_reason): names[each.session.user_id]
            for each in Verdict.objects.all()
        },
    )

    erasure.erase(project, user_id="ana")

    assert [theme.name for theme in project.themes.all()] == ["No refund"]
    assert Grouping.objects.get().verdict.session.user_id == "bo"

import time

from apps.core.times import DAY
from apps.privacy.policy import policy_of
from tests.evaluation.data import store, turn
from tests.portal.pages import ODD
from tests.privacy.support import publish, sessions

PAGE = "/p/support/privacy"


def test_erasing_shows_what_would_go_and_waits_to_be_confirmed(portal, api, project):
    publish(api, ODD, "a")
    publish(api, "bo", "a")

    asked = portal.post(f"{PAGE}/erase", {"user_id": ODD})
    assert "1 session with 2 messages" in asked.text and "<script>alert" not in asked.text
    assert len(sessions(project)) == 2

    done = portal.post(f"{PAGE}/erase", {"user_id": ODD, "confirm": 1}, follow=True)
    assert "Running" in done.text and "No worker is running" in done.text and "alert(1)" not in done.text
    assert sessions(project) == {("bo", "a")}


def test_the_form_says_what_is_wrong(portal, project):
    assert "Give a user id, a session id, or both" in portal.post(f"{PAGE}/erase", {"confirm": 1}).text
    assert "No session has this id" in portal.post(f"{PAGE}/erase", {"user_id": "nobody"}).text
    assert "Nothing is barred" in portal.post(f"{PAGE}/erase", {"user_id": "nobody", "lift": 1}).text
    assert not project.erasures.exists()


def test_a_transcript_leads_to_erasing_its_session_or_its_user(portal, project):
    first, second, _ = (store(project, turn(id, user="ana")) for id in "abc")
    store(project, turn("a", user="bo"))
    session, user = f"{PAGE}/sessions/{first.pk}/erase", f"{PAGE}/sessions/{second.pk}/erase-user"
    assert session in portal.get(f"/p/support/sessions/{first.pk}").text
    assert "3 sessions with 6 messages" in portal.get(user, {"confirm": 1}).text

    portal.post(session, {"confirm": 1})
    assert sessions(project) == {("ana", "b"), ("ana", "c"), ("bo", "a")}
    portal.post(user, {"confirm": 1})
    assert sessions(project) == {("bo", "a")}


def test_only_a_shorter_retention_is_confirmed_and_every_change_is_audited(portal, project):
    store(project, turn("old", time.time() - 40 * DAY))

    assert "1 session with 2 messages" in portal.post(f"{PAGE}/retention", {"days": 30}).text
    assert policy_of(project).retention_days is None
    for form in ({"days": 30, "confirm": 1}, {"days": 0, "confirm": 1}, {"days": 60}, {"days": ""}):
        portal.post(f"{PAGE}/retention", form)
    portal.post(f"{PAGE}/masking", {"masking": "off"})

    assert policy_of(project) == (False, None)
    assert [(entry.action, entry.details.get("days")) for entry in project.audit_entries.all()[:4]] == [
        ("masking.turned_off", None),
        *(("retention.changed", days) for days in (None, 60, 30)),
    ]

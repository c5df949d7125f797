"""Drops and harmful rules, from sessions in the database to a webhook."""

from apps.conversations.models import Session
from apps.core.times import DAY, HOUR
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import recounting
from apps.evaluation.models import JudgeVersion, Verdict
from apps.operations.models import Incident
from apps.portal.demo.services import ensure_demo
from tests.evaluation.data import outcomes, rule, store, turn
from tests.operations.conftest import CHANNELS, NOW, incidents, states


def usual_week(project, until=NOW, **fields):
    for ago in (2, 3, 4):
        outcomes(project, f"usual{ago}", 36, 4, at=until - ago * DAY, **fields)


def judged_by(project, number, prefix):
    judge, _ = JudgeVersion.objects.get_or_create(project=project, number=number, fingerprint=number, created_at=0)
    ids = list(Session.objects.filter(session_id__startswith=prefix).values_list("pk", flat=True))
    with recounting(project.pk, ids):
        Verdict.objects.filter(session__in=ids).update(judge=judge, origin="judge")


def test_a_drop_is_announced_once_and_resolves_when_success_returns(project, api, hook, later):
    usual_week(project)
    later(HOUR)
    assert not incidents(api)

    outcomes(project, "bad", 30, 30, at=NOW)
    for _ in range(3):
        later(HOUR)
    [incident] = incidents(api)
    assert (incident["title"], incident["state"]) == ("Success dropped from 90% to 50%", "open")
    assert hook.requests[0].json()["turnlight"]["incident_id"] == incident["id"]

    outcomes(project, "mended", 54, 6, at=NOW + 2 * DAY)
    later(3 * DAY)
    later(HOUR)
    assert [each["resolution"] for each in incidents(api)] == ["Success is back where it was."]
    assert hook.kinds == ["success_drop"]


def test_a_stricter_judge_is_no_drop_but_the_same_judge_is(project, api, later):
    usual_week(project)
    outcomes(project, "bad", 30, 30, at=NOW)
    judged_by(project, 1, "usual")
    judged_by(project, 2, "bad")
    later(HOUR)
    assert not incidents(api)

    judged_by(project, 2, "usual")
    later(HOUR)
    assert states(api) == [("success_drop", "open")]


def test_a_harder_source_and_a_holdout_are_no_drop(project, api, later):
    update_settings(project.pk, holdout_sources=["control"])
    usual_week(project, source="web")
    outcomes(project, "control", 40, at=NOW - 2 * DAY, source="control")
    outcomes(project, "web", 36, 4, at=NOW, source="web")
    outcomes(project, "mail", 10, 50, at=NOW, source="mail")
    outcomes(project, "worse", 10, 50, at=NOW, source="control")
    later(HOUR)
    assert not incidents(api)


def test_a_day_whose_failures_were_known_first_is_no_drop(project, api, later):
    usual_week(project)
    outcomes(project, "quick", 15, 25, at=NOW)
    store(project, *(turn(f"slow{number}", NOW) for number in range(150)))
    later(HOUR)
    assert not incidents(api)


def test_imported_history_with_an_old_drop_and_an_old_rule_is_no_news(project, api, later):
    usual_week(project, until=NOW - 9 * DAY)
    outcomes(project, "old", 5, 55, at=NOW - 11 * DAY, learnings=(rule("old"),))
    outcomes(project, "bad", 30, 30, at=NOW - 5 * DAY)
    later(HOUR)
    assert not incidents(api)


def test_a_rule_that_was_unlucky_in_a_few_sessions_is_no_incident(project, api, later):
    outcomes(project, "with", 4, 16, at=NOW, learnings=(rule("unlucky"),))
    outcomes(project, "without", 50, 50, at=NOW)
    outcomes(project, "good", 25, 25, at=NOW, learnings=(rule("other"),))
    later(HOUR)
    assert not incidents(api)


def test_a_harmful_rule_is_announced_once_as_text_and_resolves_when_unused(project, api, hook, mailbox, later):
    api.post(CHANNELS, {"type": "email", "address": "team@example.com", "kinds": ["harmful_rule"]})
    odd = "<!channel> @here & =?utf-8?q?x?=\r\nBcc: a@example.com"
    outcomes(project, "with", 10, 30, at=NOW, learnings=(rule(odd),))
    outcomes(project, "without", 56, 4, at=NOW, learnings=(rule("good"),))
    later(HOUR)
    later(HOUR)

    [request], [mail] = hook.requests, mailbox.messages
    heading = request.json()["text"].split("\n")[0]
    assert heading.startswith("[Support] The rule “Rule &lt;!channel&gt; @\u200bhere &amp; ")
    assert heading.endswith("looks harmful")
    shown = "[Support] The rule “Rule <!channel> @here & =?utf-8?q?x?= Bcc: a@example.com” looks harmful"
    assert mail["Subject"].strip().replace("\u200b", "") == shown
    assert mailbox.recipients == ["team@example.com"] and "Bcc" not in mail
    assert "68 points lower in the 40 sessions" in mail.get_content()

    later(8 * DAY)
    assert states(api) == [("harmful_rule", "clearing")]
    later(7 * DAY)
    assert states(api) == [("harmful_rule", "resolved")]
    assert len(mailbox.messages) == 1


def test_the_demo_shows_the_drop_of_its_bad_release_and_sends_nothing(clock, admin_client):
    clock.move_to(NOW)
    project = ensure_demo(per_day=60)

    assert Incident.objects.filter(kind="success_drop").exists()
    page = admin_client.get("/p/demo/alerts")
    assert "Success dropped from" in page.text
    assert all(admin_client.get(each.path).status_code == 200 for each in page.context["page"])
    assert "Success: " in admin_client.get("/p/demo/alerts/digest").text
    refused = admin_client.post("/p/demo/alerts/channels", {"address": "team@example.com"})
    assert "The demo sends nothing" in refused.text and not project.channels.exists()

import hashlib
import hmac
import time

import pytest
from django.db import connection

from apps.core.times import DAY, HOUR, MINUTE
from apps.operations.notices.delivery import RETRY_SECONDS, announce
from apps.operations.notices.notice import Notice
from apps.projects.services import create_project
from tests.conftest import api_client
from tests.operations.conftest import CHANNELS, HOOK_PATH, Receiver, incidents
from tests.standins.server import DROP, Reply

NOTICE = Notice("spent_budget", "The budget is spent", ["Sessions wait."], "/p/support/judge")
PAGE = "/p/support/alerts/channels"


def last_delivery(api):
    return api.get(CHANNELS).json()["channels"][0]["last_delivery"]


def test_a_webhook_is_signed_and_links_only_to_the_configured_address(api, hook, settings):
    settings.ALLOWED_HOSTS, path = ["*"], f"{CHANNELS}/{hook.channel['id']}/test"
    assert api.post(path, HTTP_HOST="other.test").json()["state"] == "sent"
    settings.TURNLIGHT_PUBLIC_URL = "https://turnlight.test"
    api.post(path, HTTP_HOST="other.test")

    unlinked, request = hook.requests
    assert unlinked.json()["turnlight"]["url"] is None and b"other.test" not in unlinked.body + request.body
    assert request.json()["text"].endswith("\nhttps://turnlight.test/p/support/alerts")
    assert (request.path, request.query) == (HOOK_PATH, {"token": ["private"]})
    timestamp = request.headers["Turnlight-Timestamp"]
    expected = hmac.new(hook.channel["secret"].encode(), timestamp.encode() + b"." + request.body, hashlib.sha256)
    assert request.headers["Turnlight-Signature"] == f"v1={expected.hexdigest()}"
    assert int(timestamp) == pytest.approx(time.time(), abs=60)


def test_the_url_and_secret_are_in_no_answer_page_log_or_table(api, portal, hook, caplog):
    hook.cued += [Reply(HOOK_PATH.encode(), 404), DROP]
    tested = api.post(f"{CHANNELS}/{hook.channel['id']}/test")
    page = portal.post(f"{PAGE}/{hook.channel['id']}/test", follow=True)
    with connection.cursor() as cursor:
        cursor.execute("SELECT * FROM operations_channel, operations_delivery")
        stored = str(cursor.fetchall())

    assert tested.json()["error"] == "The server answered 404 Not Found."
    assert "The test did not reach" in page.text and hook.host in page.text
    for text in (tested.text, page.text, api.get(CHANNELS).text, caplog.text, stored, hook.channel["address"]):
        assert "private" not in text and hook.channel["secret"] not in text


def test_a_passing_error_is_tried_again_as_the_same_notice(project, api, hook, later):
    hook.cued += [Reply(status=503), DROP]
    announce(project, NOTICE)
    later(0)
    later(MINUTE / 2)
    assert (last_delivery(api)["state"], len(hook.requests)) == ("retrying", 1)
    for _ in range(3):
        later(HOUR)
    assert (last_delivery(api)["state"], last_delivery(api)["error"]) == ("sent", "")
    assert [request.json()["turnlight"]["id"] for request in hook.requests] == [last_delivery(api)["id"]] * 3


@pytest.mark.parametrize(("status", "tries"), [(500, len(RETRY_SECONDS) + 1), (410, 1), (307, 1)])
def test_tries_end_and_leave_their_error_in_sight(project, api, portal, hook, later, status, tries):
    hook.cued += [Reply(status=status, headers={"Location": f"{hook.url}/elsewhere"})] * 9
    announce(project, NOTICE)
    for _ in range(8):
        later(7 * HOUR)
    assert (last_delivery(api)["state"], len(hook.requests)) == ("failed", tries)
    assert f"The server answered {status}" in portal.get(PAGE).text


def test_a_private_address_is_not_called_unless_the_operator_allows_it(api):
    with Receiver() as receiver:
        channel = api.post(CHANNELS, {"type": "webhook", "address": receiver.url}).json()
        assert "TURNLIGHT_ALLOWED_PRIVATE_HOSTS" in api.post(f"{CHANNELS}/{channel['id']}/test").json()["error"]
        assert not receiver.requests


def test_a_channel_gets_only_its_kinds(project, api, portal, hook, later):
    assert api.put(f"{CHANNELS}/{hook.channel['id']}", {"kinds": ["success_drop"]}).json()["kinds"] == ["success_drop"]
    announce(project, NOTICE)
    portal.post(f"{PAGE}/{hook.channel['id']}", {"kinds": ["spent_budget"]})
    announce(project, NOTICE)
    later(0)
    announce(project, NOTICE)
    portal.post(f"{PAGE}/{hook.channel['id']}/remove")
    later(0)
    assert hook.kinds == ["spent_budget"]


def test_mail_says_when_there_is_no_server_and_outlasts_a_busy_one(project, api, portal, mailbox, later, settings):
    settings.TURNLIGHT_SENDS_MAIL = False
    assert "No mail server is set" in portal.post(PAGE, {"address": " team@example.com", "kinds": "spent_budget"}).text
    announce(project, NOTICE)
    later(0)
    assert "No mail server is set" in last_delivery(api)["error"] and not api.get(CHANNELS).json()["mail_server"]

    settings.TURNLIGHT_SENDS_MAIL = True
    mailbox.cued.append("451 Busy")
    later(HOUR)
    assert last_delivery(api)["error"] == "The mail server refused the message (451)."
    later(DAY)
    assert [mail["Subject"] for mail in mailbox.messages] == ["[Support] The budget is spent"]


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"type": "email", "address": "a@example.com, b@example.com"}, "invalid_email"),
        ({"type": "email", "address": "a@example.com\nBcc: b@example.com"}, "invalid_email"),
        ({"type": "webhook", "address": "hooks.test/private"}, "invalid_url"),
        ({"type": "webhook", "address": "https://me:private@hooks.test/"}, "invalid_url"),
        ({"type": "webhook", "address": "https://hooks.test/?private\n=1"}, "invalid_url"),
        ({"type": "email", "address": "a@example.com", "kinds": ["rain"]}, "invalid_request"),
    ],
)
def test_a_channel_that_cannot_work_is_refused(api, body, code):
    response = api.post(CHANNELS, body)
    assert (response.status_code, response.json()["detail"]["code"]) == (422, code)
    assert "private" not in response.text


def test_a_secret_is_shown_once_and_an_address_is_added_once(project, portal):
    body = {"address": "https://hooks.test/private"}
    assert portal.post(PAGE, body).text.count(project.channels.get().secret) == 1
    again = portal.post(PAGE, body).text
    assert "already sends to that address" in again and project.channels.get().secret not in again


def test_another_project_has_no_access(project, portal, hook):
    other = create_project(name="Other")
    project.incidents.create(kind="spent_budget", title="Spent", opened_at=1)
    stranger, path = api_client(other), f"{CHANNELS}/{hook.channel['id']}"
    answers = [stranger.put(path, {"kinds": []}), stranger.delete(path), stranger.post(f"{path}/test")]
    answers += [portal.get(f"/p/other/alerts{page}") for page in ("", "/digest", "/channels")]
    assert {answer.status_code for answer in answers} == {404}
    assert not incidents(stranger) and not stranger.get(CHANNELS).json()["channels"]


def test_incidents_are_filtered_and_paged(project, api):
    for number in range(3):
        project.incidents.create(kind="spent_budget", title=str(number), opened_at=1, resolved_at=number or None)
    first = api.get("/api/alerts/incidents", {"limit": 2}).json()
    assert [each["title"] for each in first["incidents"] + incidents(api, before=first["next_before"])] == list("210")
    assert [each["title"] for each in incidents(api, state="unresolved")] == ["0"]
    assert [len(incidents(api, state="resolved")), len(incidents(api, kind="harmful_rule"))] == [2, 0]

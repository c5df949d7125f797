import threading
from contextlib import suppress

import pytest
from django.contrib.auth.models import User
from django.db import connection
from django.test import Client

from apps.core.errors import Conflict
from apps.core.times import DAY
from apps.projects.models import Invitation
from apps.projects.services import create_project
from apps.projects.team import invitations
from apps.projects.team.members import remove_member
from tests.access.world import stored_rows
from tests.projects.conftest import MEMBERS, PASSWORD, PUBLIC_URL, link_in, roles, signed_in_as

ANA = {"email": "Ana@example.com", "role": "editor"}
ACCOUNT = {"username": "ana", "email": "ana@example.com", "password": PASSWORD}


@pytest.fixture
def link(portal):
    return link_in(portal.post(MEMBERS, ANA).text)


def test_a_link_makes_one_account_with_the_invited_role(link, portal, project):
    guest = Client()

    assert "editor role" in guest.get(link).text
    assert guest.post(link, ACCOUNT | {"role": "owner"}).url == "/p/support/"
    assert Client().post(link, ACCOUNT | {"username": "bo"}).status_code == 410

    assert (signed_in_as(guest), roles(project)) == ("ana", {"member": "owner", "ana": "editor"})
    assert list(User.objects.values_list("username", "is_superuser")) == [("member", False), ("ana", False)]


def test_a_link_is_shown_once_and_stored_nowhere(link, portal):
    token = link.rpartition("/")[2]
    Client().post(f"/login?next=/invitations/{token}", {"username": "x", "password": "y", "next": token})

    assert token not in portal.get(MEMBERS).text
    assert token not in str(stored_rows())


def test_someone_with_an_account_joins_with_it_and_a_member_leaves_the_link_unused(link, portal, project):
    guest = Client()
    guest.force_login(User.objects.create_user("bo"))

    assert "already a member" in portal.post(link).text
    guest.get(link)
    assert roles(project) == {"member": "owner"}
    guest.post(link)
    assert roles(project) == {"member": "owner", "bo": "editor"}


@pytest.mark.parametrize(
    ("wrong", "words"), [({"username": "MEMBER"}, "is taken"), ({"password": "short"}, "too short")]
)
def test_a_refused_account_leaves_the_link_usable(link, wrong, words):
    assert words in Client().post(link, ACCOUNT | wrong).text
    assert Client().post(link, ACCOUNT).status_code == 302


@pytest.mark.parametrize("end", ["expired", "withdrawn", "replaced", "sender demoted", "sender deactivated"])
def test_a_link_stops_working(end, colleague, portal, clock):
    sender = colleague("sender", "owner")
    link = link_in(sender.post(MEMBERS, ANA).text)
    clock.shift(7 * DAY - 60)
    assert Client().get(link).status_code == 200

    if end == "expired":
        clock.shift(120)
    elif end == "withdrawn":
        portal.post(f"/p/support/invitations/{Invitation.objects.get().pk}/withdraw")
    elif end == "replaced":
        portal.post(MEMBERS, ANA)
    elif end == "sender demoted":
        for role in ("editor", "owner"):
            portal.post(f"{MEMBERS}/{sender.member.pk}/role", {"role": role})
    else:
        User.objects.filter(username="sender").update(is_active=False)

    assert Client().post(link, ACCOUNT).status_code == 410
    assert not User.objects.filter(username="ana").exists()


def test_with_mail_the_link_goes_only_to_the_address_and_ignores_the_host_header(portal, mail):
    page = portal.post(MEMBERS, ANA, headers={"Host": "evil.example"})

    link = link_in(mail.messages[0].get_content())
    assert (mail.recipients, link.startswith(f"{PUBLIC_URL}/")) == (["Ana@example.com"], True)
    assert link.rpartition("/")[2] not in page.text
    assert Client().get(link).status_code == 200


def test_when_the_mail_is_refused_the_owner_gets_the_link(portal, mail):
    mail.cued.append("550 No")

    page = portal.post(MEMBERS, ANA).text

    assert "could not be sent" in page
    assert Client().get(link_in(page)).status_code == 200


def test_one_sender_can_invite_only_so_many_a_day(portal, monkeypatch, clock):
    monkeypatch.setattr(invitations, "MOST_PER_DAY", 2)

    assert ["2 people a day" in portal.post(MEMBERS, ANA).text for _ in range(3)] == [False, False, True]
    clock.shift(DAY + 1)
    assert "people a day" not in portal.post(MEMBERS, ANA).text


def test_a_new_role_and_a_removal_apply_to_the_next_request(portal, colleague):
    ana = colleague("ana", "viewer")
    assert ana.get("/p/support/sources/new").status_code == 403

    portal.post(f"{MEMBERS}/{ana.member.pk}/role", {"role": "editor"})
    assert ana.get("/p/support/sources/new").status_code == 200
    portal.post(f"{MEMBERS}/{ana.member.pk}/remove")
    assert ana.get("/p/support/").status_code == 404


def test_a_viewer_can_leave(colleague, project):
    assert "not in any project" in colleague("ana", "viewer").post(f"{MEMBERS}/leave", follow=True).text
    assert roles(project) == {}


def test_the_last_active_owner_stays(portal, member, project, colleague, admin_client):
    colleague("gone", "owner")
    User.objects.filter(username="gone").update(is_active=False)
    id = member.memberships.get().pk

    answers = [
        portal.post(f"{MEMBERS}/leave", follow=True),
        portal.post(f"{MEMBERS}/{id}/remove", follow=True),
        portal.post(f"{MEMBERS}/{id}/role", {"role": "editor"}, follow=True),
        *(
            admin_client.post("/admin/projects/member/", {"action": action, "_selected_action": id}, follow=True)
            for action in ("remove", "make_viewer")
        ),
    ]

    assert all("member is the last owner" in answer.text for answer in answers)
    assert admin_client.post(f"/admin/auth/user/{member.pk}/delete/", {"post": "yes"}).status_code == 403
    assert roles(project)["member"] == "owner"
    colleague("ana", "owner")
    portal.post(f"{MEMBERS}/leave")
    assert "member" not in roles(project)


def test_two_owners_who_leave_at_once_leave_one_behind(transactional_db):
    project = create_project(name="Support")
    owners = [project.members.create(user=User.objects.create_user(name), role="owner") for name in "ab"]
    together = threading.Barrier(2)

    def leave(owner):
        connection.ensure_connection()
        together.wait()
        with suppress(Conflict):
            remove_member(owner)
        connection.close()

    threads = [threading.Thread(target=leave, args=[owner]) for owner in owners]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))

    assert list(roles(project).values()) == ["owner"]

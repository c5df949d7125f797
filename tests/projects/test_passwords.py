from io import StringIO

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.test import Client

from apps.core.background import run_due_work
from apps.core.times import HOUR, MINUTE
from tests.access.world import stored_rows
from tests.projects.conftest import PASSWORD, PUBLIC_URL, link_in, signed_in_as

NEW = "a longer one than before"


def attempt(username="member", password="wrong", *, address="192.0.2.1", url="/login", **headers):
    data = {"username": username, "password": password}
    return Client(REMOTE_ADDR=address, headers=headers).post(url, data).status_code


def forgot(email, address="192.0.2.1"):
    answer = Client(REMOTE_ADDR=address).post("/password/forgot", {"email": email}, headers={"Host": "evil.example"})
    run_due_work()
    return answer


def choose(link, password=NEW):
    browser = Client()
    page = browser.get(link)
    return page.status_code == 302 and browser.post(page.url, {"new_password": password}).status_code == 302


@pytest.mark.parametrize("url", ["/login", "/admin/login/"])
def test_five_wrong_passwords_lock_that_account_and_address_for_a_while(url, admin_user, clock):
    forged = [{"X-Forwarded-For": f"198.51.100.{n}", "User-Agent": str(n)} for n in range(5)]
    assert [attempt("admin", url=url, **headers) for headers in forged] == [200, 200, 200, 200, 429]

    clock.shift(14 * MINUTE)
    assert [attempt("admin", "password", url=door) for door in ("/login", "/admin/login/")] == [429, 429]
    assert attempt("admin", "password", url=url, address="192.0.2.2") == 302
    clock.shift(2 * MINUTE)
    assert attempt("admin", "password", url=url) == 302


def test_an_unknown_name_is_answered_like_a_known_one_and_an_ipv6_network_is_one_address(db):
    assert [attempt("nobody", address=f"2001:db8::{n}") for n in range(1, 6)] == [200, 200, 200, 200, 429]
    assert attempt("nobody", address="2001:db8:0:1::1") == 200


@pytest.mark.parametrize("url", ["/login", "/admin/login/"])
def test_a_name_that_no_account_could_have_is_just_wrong(url, db):
    assert {attempt(name, url=url, **{"User-Agent": "x" * 999}) for name in ("n" * 999, "a\0b", "")} == {200}


def test_guessing_across_accounts_locks_the_address(member, settings):
    settings.AXES_FAILURE_LIMIT = 2

    assert [attempt(f"name-{n}") for n in range(20)] == [200] * 19 + [429]
    assert (attempt(password=PASSWORD), attempt(password=PASSWORD, address="192.0.2.2")) == (429, 302)


def test_changing_the_password_signs_other_browsers_out(portal, member):
    other = Client()
    other.force_login(member)

    portal.post("/account", {"change": "password", "password": PASSWORD, "new_password": NEW})

    assert (portal.get("/account").status_code, other.get("/account").status_code) == (200, 302)
    assert (attempt(password=PASSWORD), attempt(password=NEW)) == (200, 302)


@pytest.mark.parametrize("change", ["password", "email"])
def test_an_open_session_cannot_guess_its_way_to_the_account(change, portal, member):
    form = {"change": change, "password": "a guessed one", "new_password": NEW, "email": "thief@example.com"}

    assert [portal.post("/account", form | {"username": n}).status_code for n in range(5)] == [200, 200, 200, 200, 429]

    member.refresh_from_db()
    assert (member.check_password(PASSWORD), member.email) == (True, "")
    assert not any(typed in str(stored_rows()) for typed in (NEW, "a guessed one"))


def test_a_mailed_link_sets_the_password_once_and_lifts_the_lock(portal, mail):
    portal.post("/account", {"change": "email", "password": PASSWORD, "email": "me@example.com"})
    assert [attempt() for _ in range(5)][-1] == 429

    forgot("ME@example.com")
    link = link_in(mail.messages[0].get_content())

    assert link.startswith(f"{PUBLIC_URL}/")
    assert [choose(link, "short"), choose(link), choose(link, "another long one")] == [False, True, False]
    assert portal.get("/account").status_code == 302
    assert attempt(password=NEW) == 302


def test_a_link_expires(colleague, mail, clock):
    colleague("ana", "viewer")
    forgot("ana@example.com")
    clock.shift(HOUR + 5)

    assert not choose(link_in(mail.messages[0].get_content()))


def test_asking_does_not_tell_who_has_an_account(colleague, mail, django_assert_num_queries):
    colleague("ana", "viewer")
    User.objects.create_user("no-password", "sso@example.com")
    User.objects.create_user("left", "left@example.com", PASSWORD, is_active=False)
    seen = []

    for name in ("ana", "nobody", "sso", "left"):
        with django_assert_num_queries(20, exact=False) as queries:
            answer = Client().post("/password/forgot", {"email": f"{name}@example.com"})
        seen.append((answer.status_code, answer.url, any("auth_user" in query["sql"] for query in queries)))
    assert not mail.messages
    run_due_work()

    assert seen == [(302, "/login", False)] * 4
    assert mail.recipients == ["ana@example.com"]


def test_asking_is_limited_for_each_mailbox_and_each_client(colleague, mail, clock):
    colleague("ana", "viewer")

    for email in ("ana@example.com", "nobody@example.com"):
        assert [forgot(email, f"192.0.2.{n}").status_code for n in range(2, 6)] == [302, 302, 302, 429]
    assert [forgot(f"{n}@example.com").status_code for n in range(11)] == [302] * 10 + [429]
    assert len(mail.messages) == 3
    clock.shift(HOUR + 1)
    assert forgot("ana@example.com").status_code == 302


def test_without_a_public_url_nothing_is_mailed_and_the_command_is_the_way(colleague, mail, settings):
    settings.TURNLIGHT_PUBLIC_URL, printed = "", StringIO()
    ana = colleague("ana", "viewer")

    assert "turnlight resetpassword USERNAME" in forgot("ana@example.com").text
    call_command("resetpassword", "ana", stdout=printed, stderr=StringIO())

    assert not mail.messages
    assert choose(printed.getvalue().strip())
    ana.get("/account")
    assert not signed_in_as(ana)
    with pytest.raises(CommandError, match="no active account called bo"):
        call_command("resetpassword", "bo")

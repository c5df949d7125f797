import re

import pytest
from django.contrib.auth.models import User
from django.urls import reverse

from apps.projects.models import Project
from apps.projects.services import create_key, create_project, find_key, first_account_token

ACCOUNT = {"username": "ana", "password": "correct horse battery"}


def test_the_one_time_link_makes_one_account_and_signs_it_in(client, db):
    link = reverse("setup", args=[first_account_token()])

    landing = client.post(link, ACCOUNT, follow=True)
    client.logout()
    again = client.post(link, ACCOUNT | {"username": "second"}, follow=True)

    assert landing.redirect_chain[-1][0] == "/p/default/"
    assert again.request["PATH_INFO"] == "/login"
    assert list(User.objects.values_list("username", "is_superuser")) == [("ana", True)]


@pytest.mark.parametrize("token", ["0" * 32, "é"])
def test_a_wrong_link_makes_no_account(client, db, token):
    assert client.post(reverse("setup", args=[token]), ACCOUNT).status_code == 404
    assert not User.objects.exists()


def test_a_weak_password_is_refused_with_the_reason_and_the_name_kept(client, db):
    answer = client.post(reverse("setup", args=[first_account_token()]), ACCOUNT | {"password": "short"})

    assert "too short" in answer.text
    assert 'value="ana"' in answer.text
    assert not User.objects.exists()


def test_the_sign_in_page_points_to_the_one_time_link_without_showing_it(client, db):
    page = client.get("/login").text

    assert "one-time link" in page
    assert first_account_token() not in page


def test_signing_in_returns_to_the_page_that_was_asked_for(client, member):
    login = client.get("/p/support/keys").url

    refused = client.post(login, {"username": "member", "password": "wrong"})
    accepted = client.post(login, {"username": "member", "password": "correct horse battery"})
    client.post("/logout")

    assert "correct username and password" in refused.text
    assert accepted.url == "/p/support/keys"
    assert client.get("/p/support/keys").url == login


def test_a_new_project_belongs_to_its_maker_and_needs_a_free_name(portal, member):
    made = portal.post("/projects/new", {"name": "Sales bot"})
    repeated = portal.post("/projects/new", {"name": "sales BOT"})

    assert made.url == "/p/sales-bot/"
    assert "already a project" in repeated.text
    assert [project.name for project in Project.objects.visible_to(member)] == ["Support", "Sales bot"]


def test_a_key_is_shown_once_and_works_until_it_is_revoked(portal, project):
    created = portal.post("/p/support/keys", {"name": "CI", "scope": "full"})
    key = re.search(r'id="new-key">(\S+)<', created.text)[1]

    assert "no-store" in created["Cache-Control"]
    assert key not in portal.get("/p/support/keys").text
    portal.post(reverse("api-key-revoke", args=["support", find_key(key).pk]))
    assert find_key(key) is None


def test_another_projects_keys_are_out_of_reach(portal):
    key = create_key(create_project(name="Other"), name="Theirs")

    for slug in ("support", "other"):
        assert portal.post(reverse("api-key-revoke", args=[slug, find_key(key).pk])).status_code == 404
    assert portal.get("/p/other/keys").status_code == 404
    assert "Other" not in portal.get("/p/support/keys").text

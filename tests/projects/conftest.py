import html
import re

import pytest
from django.contrib.auth.models import User
from django.test import Client

from apps.projects.services import add_member
from tests.operations.conftest import mailbox  # noqa: F401

PASSWORD = "correct horse battery"
PUBLIC_URL = "https://turnlight.example.com"
MEMBERS = "/p/support/members"


def signed_in_as(client):
    id = client.session.get("_auth_user_id")
    return id and User.objects.get(pk=id).username


def roles(project):
    return dict(project.members.values_list("user__username", "role"))


def link_in(text):
    return html.unescape(re.search(r"https?://[\w.:-]+/(?:invitations|password)/[\w/-]+", text)[0])


@pytest.fixture
def colleague(project):
    """`colleague(name, role)` is a signed-in browser, with the membership as `.member`."""

    def add(name, role):
        browser, user = Client(), User.objects.create_user(name, f"{name}@example.com", PASSWORD)
        browser.member = add_member(project, user, role)
        browser.force_login(user)
        return browser

    return add


@pytest.fixture
def mail(mailbox, settings):  # noqa: F811
    settings.TURNLIGHT_PUBLIC_URL, settings.ALLOWED_HOSTS = PUBLIC_URL, ["*"]
    return mailbox

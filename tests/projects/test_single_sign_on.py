import json
import subprocess
import sys
from base64 import urlsafe_b64encode

import httpx2
import pytest
from django.contrib.auth.models import User
from django.test import Client

from apps.core.times import HOUR
from apps.projects.models import Identity, Invitation
from apps.projects.team.invitations import invite
from tests.projects.conftest import PASSWORD, PUBLIC_URL, roles, signed_in_as
from tests.standins.identity import CLIENT_ID, CLIENT_SECRET, IdentityStandIn, new_key
from tests.standins.server import DROP


@pytest.fixture
def provider(settings, project, member):
    """Ana, who is signed in to it, has been invited."""
    invite(project, email="ana@example.com", role="editor", sender=member)
    with IdentityStandIn() as stand_in:
        settings.TURNLIGHT_OIDC_ISSUER, settings.TURNLIGHT_PUBLIC_URL = stand_in.url, PUBLIC_URL
        settings.TURNLIGHT_OIDC_CLIENT_ID, settings.TURNLIGHT_OIDC_CLIENT_SECRET = CLIENT_ID, CLIENT_SECRET
        yield stand_in


def callback_for(browser, **query):
    address = httpx2.get(browser.get("/login/oidc", query).url, trust_env=False, verify=False).headers["Location"]
    assert address.startswith(f"{PUBLIC_URL}/login/oidc/callback?")
    return address.removeprefix(PUBLIC_URL)


def sign_in(browser=None, **query):
    browser = browser or Client()
    answer = browser.get(callback_for(browser, **query))
    answer.name = signed_in_as(browser)
    return answer


def unsigned(claims):
    parts = (urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=").decode() for part in ({"alg": "none"}, claims))
    return ".".join([*parts, ""])


def test_an_invited_person_gets_an_account_without_a_password_and_returns_to_it(provider, project):
    first = sign_in(next="/invitations/used-up")
    provider.person |= {"email": "married@example.com", "email_verified": False}
    second = sign_in(next="/p/support/sessions")

    assert (first.name, first.url) == ("ana@example.com", "/")
    assert (second.name, second.url) == ("ana@example.com", "/p/support/sessions")
    assert sign_in(next="https://evil.example/").url == "/"
    assert roles(project) == {"member": "owner", "ana@example.com": "editor"}
    assert not (User.objects.get(username=first.name).has_usable_password() or Invitation.objects.exists())


def test_the_address_may_come_from_userinfo_but_only_for_the_same_subject(provider):
    provider.id_token, provider.userinfo = {"email": None, "email_verified": None}, {"sub": "someone else"}
    assert sign_in().status_code == 403

    provider.userinfo = {}
    assert sign_in().name == "ana@example.com"


def test_nobody_else_gets_in(provider, project, member):
    invite(project, email="kim@example.com", role="owner", sender=member)
    ana = provider.person
    strangers = [{"email_verified": flag} for flag in (False, None, "false")]
    strangers += [{"email": email} for email in ("bo@example.com", "\N{KELVIN SIGN}im@example.com", 7)]

    for claims in strangers:
        provider.person = ana | claims
        assert sign_in().status_code == 403, claims
    assert User.objects.count() == 1


def test_an_address_never_leads_to_an_existing_account(provider, member):
    User.objects.filter(pk=member.pk).update(email="ana@example.com", username="ana@example.com")

    assert sign_in().name == "ana@example.com-2"
    provider.person["sub"] = "her successor"
    assert sign_in().name is None


def test_a_deactivated_account_stays_out(provider):
    User.objects.filter(username=sign_in().name).update(is_active=False)

    assert "deactivated" in sign_in().text


def test_a_token_that_is_wrong_in_any_way_is_refused(provider):
    wrong = [
        {"nonce": "another"},
        {"nonce": None},
        {"aud": "another client"},
        {"aud": "another client", "azp": CLIENT_ID},
        {"iss": "https://evil.example"},
        {"exp": 1},
        {"sub": None},
        {"sub": "\0"},
    ]
    for claims in wrong:
        provider.id_token = claims
        assert sign_in().status_code == 403, claims
    provider.id_token, provider.signing_key = {}, new_key("first")
    for sign in (provider.sign, unsigned, lambda claims: None, lambda claims: "not a token"):
        provider.sign = sign
        assert sign_in().status_code == 403

    assert not Identity.objects.exists()


def test_an_answer_counts_only_in_the_browser_that_asked_once_and_soon(provider, clock):
    victim, attacker = Client(), Client()
    theirs = callback_for(attacker)
    assert victim.get(theirs).status_code == 403
    callback_for(victim)
    assert victim.get(theirs).status_code == 403
    assert not any(request.path == "/token" for request in provider.requests)

    stolen_code, own_state = callback_for(victim).split("&")[0], callback_for(attacker).split("&")[1]
    assert attacker.get(f"{stolen_code}&{own_state}").status_code == 403

    late = callback_for(victim)
    clock.shift(601)
    assert victim.get(late).status_code == 403
    own = callback_for(victim)
    assert [victim.get(own).status_code for _ in range(2)] == [302, 403]


def test_connecting_and_disconnecting_an_account_take_its_password(provider, portal, member):
    provider.person = {"sub": "1002"}
    portal.post("/account", {"change": "provider", "password": "wrong"})
    assert sign_in(portal).status_code == 403

    assert "/login/oidc" in portal.post("/account", {"change": "provider", "password": PASSWORD}).text
    assert sign_in(portal).url == "/account"
    assert sign_in().name == "member"

    for password, name in (("wrong", "member"), (PASSWORD, None)):
        portal.post("/account", {"change": "provider", "disconnect": "", "password": password})
        assert sign_in().name == name


def test_an_identity_cannot_be_taken_from_another_account(provider, portal):
    sign_in()
    portal.post("/account", {"change": "provider", "password": PASSWORD})

    assert "belongs to another account" in sign_in(portal).text
    assert sign_in().name == "ana@example.com"


def test_a_new_signing_key_is_followed_and_a_withdrawn_one_forgotten(provider, clock):
    sign_in()
    provider.key = provider.signing_key = new_key("second")
    assert sign_in().status_code == 302

    provider.key = new_key("third")
    clock.shift(HOUR)
    assert sign_in().status_code == 403


def test_a_provider_that_is_down_is_named_and_passwords_still_work(provider, client):
    provider.respond = lambda request: DROP

    answer = client.get("/login/oidc")

    assert (answer.status_code, "cannot be reached" in answer.text) == (502, True)
    assert client.post("/login", {"username": "member", "password": PASSWORD}).status_code == 302


def test_its_libraries_are_not_loaded_until_someone_uses_it():
    script = "import sys, django; django.setup(); import config.urls; print({'authlib', 'joserfc'} & set(sys.modules))"

    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)

    assert loaded.stdout == "set()\n"

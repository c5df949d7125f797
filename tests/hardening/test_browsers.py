"""What keeps other sites and injected markup from acting in a user's browser."""

import pytest
from django.test import Client

from apps.portal import views
from tests.hardening.floods import page_routes
from tests.sources import Source


def policy(response):
    return dict(each.split(" ", 1) for each in response.headers["Content-Security-Policy"].split("; "))


def test_every_kind_of_response_has_the_strict_policy(portal, admin_client, project, monkeypatch):
    portal.raise_request_exception = False
    responses = [portal.get(path) for path in (f"/p/{project.slug}/", "/", "/nowhere", "/api/docs", "/api/sessions")]
    responses += [
        admin_client.get("/admin/"),
        portal.head("/static/logo.svg"),
        portal.get("/login", headers={"Host": "unknown.example"}),
        Client(enforce_csrf_checks=True).post("/login"),
        Client().post("/login", {"username": "x" * 100_000}),
    ]
    monkeypatch.setattr(views, "redirect", None)
    responses.append(portal.get("/"))

    assert {response.status_code for response in responses} == {200, 302, 400, 401, 403, 404, 413, 500}
    for response in responses:
        assert policy(response) == {
            **dict.fromkeys(("default-src", "base-uri", "frame-ancestors"), "'none'"),
            **dict.fromkeys(("script-src", "style-src", "connect-src", "form-action"), "'self'"),
            "img-src": "'self' data:",
        }
        assert response.headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize("method", ["POST", "DELETE"])
def test_no_page_takes_a_change_without_its_csrf_token(admin_user, project, api, method):
    client = Client(enforce_csrf_checks=True)
    client.get("/login")
    client.force_login(admin_user)
    paths = list(page_routes(project.slug, Source(api).stream["id"]))

    assert len(paths) > 100
    assert [path for path in paths if "This form has expired" not in client.generic(method, path).text] == []


def test_the_api_takes_no_session_cookie(admin_client):
    assert admin_client.get("/api/sessions").status_code == 401

import gc
import os
import shutil
import time
from pathlib import Path

import pytest
import time_machine
from django.contrib.auth.models import User
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import sync_playwright
from rest_framework.test import APIClient

from apps.core.background import Lane, queue
from apps.projects.models import Member
from apps.projects.services import create_key, create_project
from tests.server import Turnlight

SHARED = Path(__file__).resolve().parents[2] / "shared"

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    for item in items:
        if {"django_db_setup", "migrated"} & set(item.fixturenames) or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if "browser" in item.fixturenames:
            item.add_marker("browser")
    gc.freeze()  # The modules now loaded stay to the end, so no collection needs to walk them.


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    with django_db_blocker.unblock():
        queue(Lane.LOCAL).huey.storage.initialize_schema()
        if connection.vendor == "postgresql":
            # Most tests never commit, so an automatic ANALYZE would tell the planner that full tables are empty.
            with connection.cursor() as cursor:
                for table in connection.introspection.table_names(cursor):
                    cursor.execute(f'ALTER TABLE "{table}" SET (autovacuum_enabled = false)')
    yield
    for lane in Lane:
        queue(lane).huey.storage.close()


@pytest.fixture
def shared():
    """The folder of outside reference data. A test that needs it is skipped without it."""
    if not SHARED.is_dir():
        pytest.skip("no reference data beside the checkout")
    return SHARED


@pytest.fixture
def project(db):
    return create_project(name="Support")


def api_client(project):
    client = APIClient(HTTP_AUTHORIZATION=f"Bearer {create_key(project, name='Tests')}")
    client.default_format = "json"
    return client


@pytest.fixture
def api(project):
    """Calls the REST API with a key of `project`."""
    return api_client(project)


@pytest.fixture
def member(project):
    user = User.objects.create_user("member", password="correct horse battery")
    Member.objects.create(project=project, user=user, role="owner")
    return user


@pytest.fixture
def portal(client, member):
    """Requests pages as a member of `project`."""
    client.force_login(member)
    return client


@pytest.fixture
def clock():
    """The wall clock, still ticking; `clock.shift(seconds)` moves it."""
    with time_machine.travel(time.time()) as traveller:
        yield traveller


@pytest.fixture
def allow(settings):
    """`allow(stand_in)` lets users' URLs point to that loopback server."""

    def allow_host(stand_in):
        settings.TURNLIGHT_ALLOWED_PRIVATE_HOSTS = [*settings.TURNLIGHT_ALLOWED_PRIVATE_HOSTS, stand_in.host]
        return stand_in

    return allow_host


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An installation with its tables and nothing in them, which is much quicker to copy than to make."""
    with Turnlight(tmp_path_factory.mktemp("migrated")) as installation:
        installation.run("migrate", "--skip-checks")
        yield installation


@pytest.fixture
def turnlight(request, tmp_path, migrated):
    """The real command, on an empty installation of its own. With the mark `first_start`, it has no tables yet."""
    like = None if request.node.get_closest_marker("first_start") else migrated
    with Turnlight(tmp_path / "home", like=like) as installation:
        yield installation


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        if os.environ.get("CI"):
            pytest.fail("Chromium is not installed")
        pytest.skip("Chromium is not installed; put it on PATH or set CHROMIUM")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(browser):
    """A browser tab. The test fails on a script error, a breach of the content security policy, or a request
    to anywhere but this machine."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(30_000)
    page, problems = context.new_page(), []
    page.on("pageerror", lambda error: problems.append(str(error)))
    # The console reports breaches by the page; the styles and scripts that Playwright brings in are exempt.
    page.on("console", lambda message: "Content Security Policy" in message.text and problems.append(message.text))
    local = ("http://127.0.0.1:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield page
    context.close()
    assert not problems

"""The walk sees each page in one state. These are the states in which pages offer more to do."""

from django.contrib.auth.models import User

from apps.core.background import run_due_work
from apps.evaluation.configuration import update_settings
from apps.projects.services import add_member
from tests.access.walk import unusable
from tests.evaluation.answers import agreeable
from tests.evaluation.conftest import model  # noqa: F401
from tests.evaluation.data import store, turn
from tests.portal.pages import days_ago
from tests.sources import Source, mapping, row
from tests.standins.model import error

PAGES = ("", "sources", "judge", "review", "alerts", "alerts/channels", "what-moved", "themes")


def offered(client, project, role, *more):
    user = User.objects.create_user(f"{role}-{User.objects.count()}")
    add_member(project, user, role)
    client.force_login(user)
    paths = [f"/p/{project.slug}/{page}" for page in (*PAGES, *more)]
    return {target for path in paths for target in unusable(client.get(path), path, "viewer")}


def test_an_empty_project_offers_a_viewer_nothing_that_they_cannot_do(client, project):
    assert offered(client, project, "viewer") == set()
    assert "/p/support/sources/new" in offered(client, project, "editor")


def test_nor_does_one_with_judge_errors_an_old_judge_and_pushed_sources(client, project, api, model):  # noqa: F811
    for answer, name in ((agreeable, "judged"), (lambda call: error(401, "No."), "failed")):
        model.answer = answer
        store(project, turn(name, days_ago(1)))
        run_due_work()
    update_settings(project.pk, success_definition="Another")
    files = Source(api)
    files.upload([row("a"), row("held", session=None)])
    files.activate(mapping()).validate(mapping(version=1))
    more = [f"sources/{files.stream['id']}", f"sources/{files.stream['id']}/held?reason={files.held()[0]['errors'][0]}"]

    assert offered(client, project, "viewer", *more) == set()
    to_editors = {target.rpartition("/")[2] for target in offered(client, project, "editor", *more)}
    assert to_editors >= {"errors", "history", "uploads", "active-mapping", "retry-all"}

import pytest
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import clear_url_caches, get_resolver, path
from rest_framework.response import Response

from apps.conversations.models import Message, Session
from apps.projects.access import needs, project_page
from apps.projects.api import takes_limited_keys
from apps.projects.models import Project, Role
from apps.projects.routes import api_route
from config import urls
from tests.access.routes import all_routes
from tests.access.walk import Walk
from tests.access.world import World, stored_rows
from tests.evaluation.conftest import model  # noqa: F401
from tests.standins.langfuse import LangfuseStandIn


@pytest.fixture
def walk(db, allow, model):  # noqa: F811
    with LangfuseStandIn() as our_provider, LangfuseStandIn() as their_provider:
        ours = World("ours", "canary", allow(our_provider))
        our_rows = stored_rows()
        yield Walk(ours, World("theirs", "magpie", allow(their_provider)), our_rows)


def test_nobody_gets_or_changes_what_they_should_not_on_any_route(walk):
    routes = list(all_routes())

    holes = walk.over(routes)

    assert not holes, "\n".join(holes)
    assert walk.requests > 5 * len(routes)


def unscoped(request, project, id):
    return HttpResponse(Message.objects.filter(session=id).first().content)


def half_scoped(request, project, pk, message):
    get_object_or_404(project.sessions, pk=pk)
    return HttpResponse(len(get_object_or_404(Message, pk=message).content))


def renames_on_a_get(request, project):
    Project.objects.filter(pk=project.pk).update(name=f"Renamed {project.pk}")
    return HttpResponse()


def lists_all(view, request):
    return Response(list(Session.objects.values_list("session_id", flat=True)))


def deletes_all(view, request):
    Session.objects.update(source="gone")
    return Response()


def blank(*arguments, **keywords):
    return HttpResponse()


PLANTED = {
    "nobody has said who may call backdoor": path("backdoor", blank),
    "an anonymous caller: GET /p/ours/open answered 200": path("p/<slug:project>/open", blank),
    "their owner: GET /p/theirs/a/sessions/": path("p/<slug:project>/a/sessions/<id:id>", project_page(unscoped)),
    "their owner: GET /p/theirs/b/sessions/": path(
        "p/<slug:project>/b/sessions/<id:pk>/messages/<id:message>", project_page(half_scoped)
    ),
    "our viewer: POST /p/ours/lax answered 200": path(
        "p/<slug:project>/lax", needs(write=Role.VIEWER)(project_page(blank))
    ),
    "our editor: GET /p/ours/keys-again answered 200": path("p/<slug:project>/keys-again", project_page(blank)),
    "our viewer is offered /p/ours/keys": path(
        "p/<slug:project>/links", project_page(lambda *_: HttpResponse('<a href="keys">Keys</a>'))
    ),
    "refused callers changed ['projects_project']": path("p/<slug:project>/rename", project_page(renames_on_a_get)),
    "their key: GET /api/everything showed our text": api_route("everything", get=lists_all),
    "their key: POST /api/wipe changed ['conversations_session'": api_route("wipe", post=deletes_all),
    "our limited key: GET /api/lax answered 200": api_route("lax", get=takes_limited_keys(lambda *_: Response())),
    "an anonymous caller: GET /api/open answered 200": api_route(
        "open", get=lambda *_: Response(), authentication_classes=[], permission_classes=[]
    ),
    "staff with every permission: GET /admin/open answered 200": path("admin/open", blank),
}


def test_the_walk_finds_each_kind_of_planted_hole(walk, monkeypatch, request):
    known = set(all_routes())
    monkeypatch.setattr(urls, "urlpatterns", [*PLANTED.values(), *urls.urlpatterns])
    request.addfinalizer(clear_url_caches)
    clear_url_caches()

    holes = "\n".join(walk.over(route for route in all_routes(get_resolver()) if route not in known))

    assert [hole for hole in PLANTED if hole not in holes] == [], holes

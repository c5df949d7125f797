import html
import re

from django.apps import apps
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from apps.connections.models import Connection
from apps.conversations.admission import retract
from apps.conversations.models import Session
from apps.core import admin_base
from apps.core.background import run_due_work
from apps.core.fields import EncryptedTextField
from apps.core.models import Fault, Worker
from apps.core.times import DAY
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.judging.jobs import start_job
from apps.evaluation.models import Verdict
from apps.evaluation.pauses import pause
from apps.imports.mapping.replays import start_replay
from apps.imports.models import Source as Lifecycle
from apps.insights.themes.backlog import Failure, store_themes
from apps.insights.themes.question import Named
from apps.llm.models import KnownModel
from apps.operations.notices.channels import create_channel
from apps.privacy.erasure import erase
from apps.projects.models import Identity, Member, ResetRequest
from apps.projects.services import create_project
from apps.projects.team.invitations import invite
from apps.reviews.queue import label_by_hand
from tests.evaluation.data import CHANNEL, MONDAY, rule, store, turn
from tests.llm.conftest import use
from tests.sources import Source, row

MODELS = [model for model in apps.get_models() if model.__module__.startswith("apps.")]
MARKUP = "<img src=x>"


def page_of(model, kind, *arguments):
    return reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_{kind}", args=arguments)


def fill_every_table(project, api, model):
    create_project(name="Other")
    use(project, model)
    update_settings(project.pk, agent_description=MARKUP)
    Source(api).upload([row("a")])
    reply = {"learnings": (rule(MARKUP, text="Be brief."),), "shadow": MARKUP, "scores": {MARKUP: 1.0}}
    store(project, turn(MARKUP, question=MARKUP, **reply), turn("gone", origin="gone"))
    retract(project.pk, ["gone"], channel=CHANNEL)
    run_due_work()
    refresh_rollups(project.pk)
    store_themes(project.pk, {Failure(Verdict.objects.first().pk, MONDAY // DAY, ""): Named(MARKUP, MARKUP)})
    start_job(project.pk, from_ts=MONDAY, to_ts=MONDAY + DAY)
    active = Lifecycle.objects.get(state="active")
    start_replay(active, revision=active.revision, kind="retry")
    store(project, turn("new"))
    pause(project.pk, 60)
    erase(project, user_id="erased")
    KnownModel.objects.create(project=project, fingerprint="f" * 64, capabilities={})
    project.incidents.create(kind="spent_budget", title=MARKUP, opened_at=MONDAY)
    create_channel(project, type="webhook", address=f"{model.url}/hook", kinds=[]).deliveries.create(notice={})
    label_by_hand(project.sessions.first(), reviewer=MARKUP, answer="success")
    invite(project, email="ana@example.com", role="viewer", sender=(owner := project.members.get().user))
    Identity.objects.create(user=owner, issuer="https://id.example.com", subject=MARKUP)
    ResetRequest.objects.create(email="ana@example.com", pending=False)
    Worker.objects.create(name="host:1", started_at=MONDAY, seen_at=MONDAY)
    Fault.objects.create(work="import", error="KeyError", last_at=MONDAY)


def secrets_of(row):
    for field in row._meta.concrete_fields:
        is_hash = re.search("hash|digest|fingerprint", field.name)
        if (is_hash or isinstance(field, EncryptedTextField)) and len(text := str(getattr(row, field.name))) > 8:
            yield text


def test_every_model_can_be_listed_searched_filtered_and_read(admin_client, project, member, api, source, model, allow):
    fill_every_table(project, api, allow(model))
    secrets = {secret for each in MODELS for row in each.objects.all() for secret in secrets_of(row)}
    assert Connection.objects.first().api_key in secrets

    def open_page(url, **query):
        response = admin_client.get(url, query or None)
        assert response.status_code == 200, url
        assert MARKUP not in response.text and not any(secret in response.text for secret in secrets), url
        assert not re.search(r">1,?\d{3},?\d{3},?\d{3}(\.\d+)?<|&lt;memory at", response.text), f"{url} has a raw value"
        return response

    for each in MODELS:
        assert admin.site.is_registered(each), each
        assert each.objects.exists(), f"the test has no {each.__name__}"
        listing = open_page(url := page_of(each, "changelist"))
        assert listing.context["cl"].result_count == each.objects.count()
        assert listing.context["cl"].list_filter and 'id="searchbar"' in listing.text, each
        assert open_page(url, q="9" * 30).context["cl"].result_count == 0
        choices = re.findall(r'<li>\s*<a href="(\?[^"]+)"', listing.text)
        for query in {choice.partition("=")[0]: choice for choice in choices}.values():
            open_page(url + html.unescape(query))
        open_page(page_of(each, "change", each.objects.first().pk))


def test_rows_that_services_own_cannot_be_added_changed_or_deleted(admin_client, rf, admin_user, project):
    request = rf.get("/")
    request.user = admin_user
    for action, expected in (("add", {Member}), ("change", set()), ("delete", {Identity, Fault})):
        allowed = {m for m in MODELS if getattr(admin.site.get_model_admin(m), f"has_{action}_permission")(request)}
        assert allowed == expected

    session = store(project, turn("s"))
    assert admin_client.post(page_of(Session, "change", session.pk), {"source": "x"}).status_code == 403
    assert admin_client.post(page_of(Session, "delete", session.pk), {"post": "yes"}).status_code == 403


def test_large_tables_are_searched_by_whole_ids(admin_client, project, source):
    store(project, turn("eu/chat #4?x=50%", user="shop/ana maria", scores={"csat": 1.0}), turn("eu/chat"))

    def found(table, term):
        return admin_client.get(f"/admin/{table}/", {"q": term}).context["cl"].result_count

    by_session = ("conversations/session", "conversations/turn", "conversations/message", "conversations/score")
    assert [found(table, "eu/chat #4?x=50%") for table in by_session] == [1, 1, 2, 1]
    assert found("conversations/session", "shop/ana maria") == 1
    assert found("conversations/turn", "first:first") == 1
    assert found("streams/inboxrecord", "lost") == found("streams/inboxrecord", "lost:lost") == 1


def test_a_list_neither_counts_everything_nor_queries_for_each_row(admin_client, project, monkeypatch):
    monkeypatch.setattr(admin_base, "MOST_COUNTED", 70)
    counts = []
    for size in (1, 60):
        store(project, *(turn(f"{size}-{number}") for number in range(size)))
        with CaptureQueriesContext(connection) as queries:
            listing = admin_client.get("/admin/conversations/message/")
        counts.append(len(queries))

    assert counts[0] == counts[1]
    assert listing.context["cl"].result_count == 70
    assert "2026-03-02 00:00:00 UTC" in listing.text

"""A full disk and a database that is away. tests/soak has both with a real disk and a real restart."""

import socket
from contextlib import contextmanager
from io import StringIO

import psycopg
import pytest
from django.core.management import CommandError, call_command
from django.db import OperationalError, connection, connections
from django.db.migrations.exceptions import MigrationSchemaMissing
from django.db.migrations.recorder import MigrationRecorder

from apps.conversations.models import Judging, Session
from apps.core import outages
from apps.core.background import run_due_work
from apps.evaluation.judging import review
from apps.evaluation.models import Assessment
from apps.projects.models import Project
from tests.evaluation.data import store, turn
from tests.imports.test_otlp import OTEL, request_body, span
from tests.llm.conftest import use
from tests.sources import TOKEN, Source, row

on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="needs a database server")
LONG = "".join(f"{hash((number,)):x}" for number in range(20_000))


def run(statement):
    with connection.cursor() as cursor:
        cursor.execute(statement)


@contextmanager
def full_disk(*tables):
    """SQLite may not grow. PostgreSQL has no such limit, so a trigger raises its error for a full disk."""
    if connection.vendor == "sqlite":
        run("VACUUM")
        run("PRAGMA max_page_count = 1")
    else:
        run("CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$")
        for table in tables:
            run(f"CREATE TRIGGER full_disk BEFORE INSERT ON {table} EXECUTE FUNCTION full_disk()")
    try:
        yield
    finally:
        run(
            "PRAGMA max_page_count = 1073741823" if connection.vendor == "sqlite" else "DROP FUNCTION full_disk CASCADE"
        )


@pytest.mark.django_db(transaction=True)
def test_a_full_disk_is_named_on_every_way_in_and_nothing_is_acknowledged(api, portal, client, tmp_path):
    pushed, uploaded = Source(api, OTEL), Source(api)
    api.raise_request_exception = portal.raise_request_exception = False
    published = {"user_id": "u", "session_id": "s", "interaction_data_list": [{"role": "User", "content": LONG}]}
    spans, token = request_body([span(1, name=LONG)]), {"Authorization": f"Bearer {TOKEN}"}
    (file := tmp_path / "rows.jsonl").write_text(f'{{"session_id": "c", "role": "user", "content": "{LONG}"}}')

    def send():
        return (
            client.post(pushed.stream["ingest_path"], spans, "application/json", headers=token),
            api.post("/api/publish_interaction", published),
            uploaded.upload([row("a", input=LONG)]),
        )

    with full_disk("streams_inboxrecord", "conversations_message", "projects_project"):
        push, publish, upload = answers = send()
        with pytest.raises(CommandError, match="disk is full"):
            call_command("import", file, stdout=StringIO())
        pages = (portal.post("/projects/new", {"name": f"{number} {LONG[:110]}"}) for number in range(100))
        page = next(page for page in pages if page.status_code != 302)

    assert {(one.status_code, one["Retry-After"], b"disk is full" in one.content) for one in (*answers, page)} == {
        (503, "5", True)
    }
    assert upload.json()["detail"]["code"] == "storage_full"
    assert publish.json()["detail"] == push.json()["message"] == outages.advice_for(outages.FULL)
    assert (Session.objects.count(), pushed.counts(), uploaded.counts()) == (0, {}, {})

    assert all(one.status_code < 300 for one in send())
    assert (Session.objects.count(), pushed.counts(), uploaded.counts()) == (1, {"pending": 1}, {"pending": 1})


@contextmanager
def unreachable(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = (
            {"NAME": tmp_path / "gone" / "db"} if connection.vendor == "sqlite" else {"PORT": closed.getsockname()[1]}
        )
        real = connections["default"]
        connections["default"] = stand_in = type(real)(real.settings_dict | away, alias="default")
        stand_in._connection_pools = {}
        try:
            yield
        finally:
            getattr(stand_in, "close_pool", stand_in.close)()
            connections["default"] = real


@pytest.mark.django_db(transaction=True)
def test_a_database_that_is_down_is_a_503_that_says_so(api, portal, project, tmp_path):
    api.raise_request_exception = portal.raise_request_exception = False

    with unreachable(tmp_path):
        answers = [api.get("/api/sessions"), portal.get(f"/p/{project.slug}/sources")]
        health = api.get("/healthz")

    assert {(one.status_code, b"database cannot be reached" in one.content) for one in answers} == {(503, True)}
    assert (health.status_code, health.json()) == (503, {"status": "database_unavailable"})
    assert api.get("/healthz").status_code == 200


@on_postgresql
@pytest.mark.django_db(transaction=True)
def test_a_pool_full_of_dead_connections_costs_no_request(project):
    connection.close()
    pooled = [connection.pool.getconn() for _ in range(8)]
    victims = [one.info.backend_pid for one in pooled]
    for one in pooled:
        connection.pool.putconn(one)
    with psycopg.connect(**connection.get_connection_params()) as other:
        other.execute("SELECT pg_terminate_backend(pid, 5000) FROM unnest(%s::int[]) pid", [victims])

    assert Project.objects.get() == project


def test_a_full_disk_is_named_also_when_it_stops_the_first_migration(monkeypatch):
    def refuse():
        raise OperationalError from psycopg.errors.DiskFull()

    monkeypatch.setattr(recorder := MigrationRecorder(connection), "has_table", lambda: False)
    monkeypatch.setattr(connection, "schema_editor", refuse)

    with pytest.raises(MigrationSchemaMissing) as raised:
        recorder.ensure_schema()

    assert outages.outage_of(raised.value) == outages.FULL


def test_a_fault_in_a_query_is_no_outage(db):
    with pytest.raises(Exception, match="nowhere") as raised:
        run("SELECT * FROM nowhere")

    assert outages.outage_of(raised.value) is None


def test_an_outage_while_judging_uses_up_no_attempt(project, model, allow, monkeypatch):
    def lose_the_database(*arguments, **options):
        raise OperationalError from psycopg.errors.AdminShutdown()

    use(project, allow(model))
    store(project, turn("s"))
    monkeypatch.setattr(review, "version_of", lose_the_database)

    with pytest.raises(OperationalError):
        run_due_work()

    assert (Assessment.objects.get().attempts, Session.objects.get().judging) == (0, Judging.PENDING)

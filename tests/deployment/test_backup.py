import json
import os
import random
import shutil
import signal
import sqlite3
import stat
import threading
from contextlib import closing
from io import BytesIO

import psycopg
import pytest
from django.apps import apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from apps.core.errors import Conflict
from apps.core.keys import encryption_file
from apps.imports.models import Source as Lifecycle
from apps.operations.backup import saving
from apps.operations.backup.archive import BadBackup, End, Header, Rows, Table, read_parts, write_parts
from apps.operations.backup.saving import back_up_to
from apps.operations.backup.tables import fields_of, to_portable
from apps.projects.models import Project
from apps.projects.services import create_project
from tests.admin.test_pages import fill_every_table
from tests.server import wait_for
from tests.soak.traffic import Publish, Push, stored, upload
from tests.sources import Source, mapping, row

MODELS = {model._meta.db_table: model for model in apps.get_models(include_auto_created=True)}


def contents(path):
    """Each table's rows, with JSON read, since PostgreSQL writes it its own way."""
    tables = {}
    with path.open("rb") as file:
        for part in read_parts(file):
            if isinstance(part, Table):
                table, fields = part, fields_of(MODELS[part.name])
                tables[table.name] = {"last_id": table.last_id, "rows": []}
            elif isinstance(part, Rows):
                for values in part.values:
                    one = dict(zip(table.columns, values, strict=True))
                    is_json = [name for name in one if fields[name].get_internal_type() == "JSONField" and one[name]]
                    tables[table.name]["rows"].append(one | {name: json.loads(one[name]) for name in is_json})
    for name, table in tables.items():
        table["rows"].sort(key=lambda one, name=name: one[MODELS[name]._meta.pk.column])
    return tables


def refusal(turnlight, *arguments):
    done = turnlight.run(*arguments, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


@pytest.mark.django_db(transaction=True)
@pytest.mark.first_start
def test_every_table_comes_back_as_it_was_but_for_workers_and_leases(
    project, member, api, source, model, allow, turnlight, tmp_path
):
    fill_every_table(project, api, allow(model))
    create_project(name="Deleted, so its id is not to be given out again").delete()
    Lifecycle.objects.update(lease_token=7, lease_until=2**40)

    back_up_to(tmp_path / "before")
    shutil.copy(encryption_file(), turnlight.home)
    turnlight.run("restore", tmp_path / "before")
    turnlight.run("backup", tmp_path / "after")

    before, after = contents(tmp_path / "before"), contents(tmp_path / "after")
    assert before.keys() == MODELS.keys()
    assert {name: len(table["rows"]) for name, table in before.items()} == {
        name: model._base_manager.count() for name, model in MODELS.items()
    }
    assert before["projects_project"]["last_id"] > Project.objects.latest("pk").pk
    before["core_worker"]["rows"] = []
    for table in before.values():
        for one in table["rows"]:
            one |= {"lease_token": 0, "lease_until": 0} if one.get("lease_token") else {}
    for tables in (before, after):
        del tables["core_installation"]["rows"][0]["secret_fingerprint"]
    assert after == before
    made = {tmp_path / "before", *turnlight.home.iterdir()}
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o600}


@pytest.mark.django_db(transaction=True)
def test_a_backup_is_of_one_moment_and_holds_nobody_up(project, tmp_path, monkeypatch):
    def write_meanwhile():
        Project.objects.update(name="Changed")
        connection.close()

    def interrupted(file, parts):
        first = next(parts)
        (writer := threading.Thread(target=write_meanwhile)).start()
        writer.join()
        write_parts(file, [first, *parts])

    monkeypatch.setattr(saving, "write_parts", interrupted)
    back_up_to(tmp_path / "copy")

    assert Project.objects.get().name == "Changed"
    assert [one["name"] for one in contents(tmp_path / "copy")["projects_project"]["rows"]] == ["Support"]


@pytest.mark.first_start
def test_a_backup_taken_during_an_import_is_finished_after_its_restore(on_sqlite, turnlight, tmp_path):
    """On PostgreSQL, this is also the move from SQLite."""
    rows = [row(f"r{number}", number // 500, session=f"s{number % 500}") for number in range(6_000)]
    api = on_sqlite.start().api()
    push, source = Push(api), Source(api)
    assert upload(api, source, rows).is_success
    source.activate(mapping())
    wait_for(lambda: source.counts().get("imported"), interval=0.005)
    # Stopped, the worker keeps its lease and whatever transaction it is in.
    os.killpg(on_sqlite.process.pid, signal.SIGSTOP)
    try:
        on_sqlite.run("backup", copy := tmp_path / "copy")
    finally:
        on_sqlite.crash()
    saved = contents(copy)
    assert len(push.turns(0)) < len(saved["conversations_turn"]["rows"]) < len(rows)

    assert "encryption.key is missing" in refusal(turnlight, "restore", copy)
    shutil.copy(on_sqlite.home / "encryption.key", turnlight.home)
    turnlight.run("restore", copy)
    turnlight.start()
    api.base_url = turnlight.url
    wait_for(lambda: not source.counts().get("pending"))
    assert push.send(api, 1).status_code == 200
    expected = push.expected([0, 1]) | Publish(api).expected([0])
    for one in rows:
        expected.setdefault(one["metadata"]["session_id"], []).extend([one["input"], one["output"]])
    wait_for(lambda: push.source.counts() == {"imported": 2 * len(push.turns(0))})
    assert source.counts() == {"imported": len(rows)}
    for word in ("r0", "published-0"):  # One was indexed before the backup or waited to be; the other is new.
        wait_for(lambda word=word: len(api.get("/api/sessions", params={"q": word}).json()["results"]) == 1)
    assert "in use" in refusal(turnlight, "restore", "--replace", copy)
    turnlight.stop()

    assert stored(turnlight) == expected


@pytest.mark.first_start
def test_an_older_versions_backup_is_migrated_and_replaces_data_only_if_asked_and_whole(turnlight, tmp_path):
    """The older version has few of the tables, and content types with a column that a later migration drops."""

    def execute(statement):
        with closing(psycopg.connect(url) if url else sqlite3.connect(turnlight.home / "turnlight.db")) as database:
            cursor = database.execute(statement)
            rows = cursor.description and cursor.fetchall()
            database.commit()
            return rows

    url, copy, cut = turnlight.env.get("DATABASE_URL"), tmp_path / "copy", tmp_path / "cut"
    turnlight.run("migrate", "projects", "0001", "--skip-checks")
    execute("INSERT INTO projects_project (name, slug, created_at) VALUES ('Saved', 'saved', '2026-03-01')")
    execute("INSERT INTO django_content_type (name, app_label, model) VALUES ('Dropped', 'older', 'kept')")
    turnlight.run("backup", copy)
    execute("UPDATE projects_project SET name = 'Later'")
    cut.write_bytes(copy.read_bytes()[:-1])
    with (newer := tmp_path / "newer").open("wb") as file:
        write_parts(file, [Header(1.0, [("core", "9999_next")], None), End()])

    assert "--replace" in refusal(turnlight, "restore", copy)
    assert "cut short. Nothing was changed." in refusal(turnlight, "restore", "--replace", cut)
    assert "newer Turnlight" in refusal(turnlight, "restore", "--replace", newer)
    assert execute("SELECT name FROM projects_project") == [("Later",)]
    assert not list(turnlight.home.glob("*.partial*"))

    turnlight.run("restore", "--replace", copy)

    assert execute("SELECT name FROM projects_project") == [("Saved",)]
    assert [one[1:] for one in execute("SELECT * FROM django_content_type WHERE model = 'kept'")] == [("older", "kept")]
    assert set(execute("SELECT app, name FROM django_migrations")) == MigrationLoader(None).disk_migrations.keys()


def test_a_file_that_is_cut_changed_or_foreign_is_never_read_as_whole():
    parts = [Header(1.0, [("core", "0001_initial")], None), Table("t", ["a"], 1), Rows([[b"\0", "é", 1.5]]), End()]
    write_parts(file := BytesIO(), parts)
    whole = file.getvalue()
    assert list(read_parts(BytesIO(whole))) == parts

    cut = [whole[:length] for length in range(len(whole))]
    changed = [whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :] for at in range(len(whole))]
    for content in (*cut, *changed, whole + b"\0", whole * 2, random.Random(0).randbytes(999)):
        with pytest.raises(BadBackup):
            list(read_parts(BytesIO(content)))


def test_a_backup_replaces_nothing_but_a_backup(tmp_path):
    (key := tmp_path / "encryption.key").write_text("precious")

    with pytest.raises(Conflict, match="not a backup"):
        back_up_to(key)
    assert key.read_text() == "precious"


def test_backups_can_hold_every_kind_of_column():
    for model in MODELS.values():
        fields = list(fields_of(model).values())
        assert list(to_portable(fields, [[None] * len(fields)])) == [[None] * len(fields)]

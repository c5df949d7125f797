import json
import threading

import pytest
from django.core.management import call_command
from django.db import connection
from hypothesis import given
from hypothesis import strategies as st

from apps.connections.models import Connection
from apps.core import background, jsontext, leases
from apps.core.models import Fault
from apps.projects.models import ApiKey
from apps.projects.services import find_key
from apps.streams.models import Stream, Upload

AWKWARD = st.text(st.sampled_from(["\0", "\ud83d", "\ude00", "😀", "\\", "u", "0", "d", "8", '"']))


@given(AWKWARD)
def test_decoding_replaces_only_what_no_database_stores(text):
    encoded = json.dumps({text: text})
    [(key, value)] = json.loads(encoded).items()

    assert jsontext.decode(encoded.encode()) == {jsontext.storable(key): jsontext.storable(value)}


def test_nesting_is_refused_just_past_the_limit():
    def nested(depth):
        return b"[" * depth + b"]" * depth

    assert jsontext.decode(nested(jsontext.MAX_DEPTH))
    with pytest.raises(jsontext.InvalidJSON, match="nested"):
        jsontext.decode(nested(jsontext.MAX_DEPTH + 1))


@pytest.fixture
def rows(project):
    stream = Stream.objects.create(project=project, connection=Connection.objects.create(project=project))
    Upload.objects.create(stream=stream)
    return Upload.objects.all()


def test_a_lease_passes_on_only_when_it_has_run_out(rows, clock):
    pk = rows.get().pk
    first = leases.claim(rows, pk)
    assert leases.claim(rows, pk) is None

    clock.shift(leases.LEASE_SECONDS + 1)
    second = leases.claim(rows, pk)

    with pytest.raises(leases.LeaseLost):
        first.fence()
    first.release()
    second.fence()


def test_work_that_crashes_is_postponed(rows, clock):
    pk = rows.get().pk
    with pytest.raises(ZeroDivisionError), leases.holding(leases.claim(rows, pk)):
        raise ZeroDivisionError

    assert leases.claim(rows, pk) is None
    clock.shift(leases.CRASH_DELAY_SECONDS + 1)
    assert leases.claim(rows, pk)


@pytest.mark.django_db(transaction=True)
def test_of_many_workers_one_gets_the_lease(rows):
    pk, claims = rows.get().pk, []

    def claim():
        claims.append(leases.claim(rows, pk))
        connection.close()

    threads = [threading.Thread(target=claim) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert (len(claims), sum(map(bool, claims))) == (8, 1)


@pytest.mark.django_db(transaction=True)
def test_a_fault_is_counted_without_its_message_and_stops_no_other_work(monkeypatch):
    done = []

    def fail(key):
        raise ValueError("a customer's words")

    work = {
        run.__name__: background.Work(run.__name__, background.Lane.PROVIDERS, lambda: [1, 2], run)
        for run in (fail, done.append)
    }
    monkeypatch.setattr(background, "all_work", lambda: work)
    huey = background.queue(background.Lane.PROVIDERS).huey
    huey.flush()

    background.sweep()
    background.sweep()
    while task := huey.dequeue():
        huey.execute(task)

    assert done == [1, 2]
    assert list(Fault.objects.values_list("work", "error", "count")) == [("fail", "ValueError", 2)]


def test_createkey_prints_a_working_key_last_and_stores_only_its_hash(db, capsys):
    call_command("createkey", project="New one")

    key = capsys.readouterr().out.split()[-1]
    stored = find_key(key)
    assert stored.project.name == "New one"
    assert key not in str(list(ApiKey.objects.values()))


def test_the_migrations_match_the_models(db):
    call_command("makemigrations", check=True, dry_run=True, verbosity=0)


def test_the_api_describes_itself_without_warnings(client, tmp_path):
    call_command("spectacular", validate=True, fail_on_warn=True, file=tmp_path / "schema.yaml")

    paths = client.get("/api/schema").json()["paths"]
    assert {"/api/data-sources/streams/{id}/activate", "/api/get_evaluation_overview"} <= paths.keys()
    assert b"/static/drf_spectacular_sidecar/" in client.get("/api/docs").content

import base64
import socket
import threading
import time
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from apps.connections.models import Connection
from apps.core import keys, rotation
from apps.core.database import prepare_database, schema_lock
from apps.core.errors import Conflict
from apps.core.models import Worker
from config.keys import WrongKey, new_encryption_key, read_keys, write_keys

pytestmark = pytest.mark.usefixtures("own_keys")


@pytest.fixture
def secrets(project):
    """Three, in two tables."""
    Connection.objects.create(project=project, name="A", provider="otel", api_key="token", public_key="public")
    project.channels.create(type="email", address="ana@example.com")

    def read():
        return [*Connection.objects.values_list("api_key", "public_key").get(), project.channels.get().address]

    return read


PLAIN = ["token", "public", "ana@example.com"]


def run(*arguments):
    call_command(*arguments, stdout=(output := StringIO()), stderr=output)
    return output.getvalue()


@pytest.mark.parametrize("command", ["serve", "worker", "export", "createkey", "rotatekey"])
@pytest.mark.parametrize("name", ["secret.key", "encryption.key"])
def test_a_missing_or_wrong_key_stops_a_command_and_is_not_made_anew(db, own_keys, command, name):
    keys.installation()
    (own_keys / name).unlink()
    with pytest.raises(CommandError, match=f"{name} is missing"):
        run(command)
    assert not (own_keys / name).exists()

    write_keys(own_keys / name, [new_encryption_key()])
    with pytest.raises(CommandError, match=f"{name} (lacks|is not) the"):
        run(command)


def test_a_malformed_key_is_named_but_not_quoted(db, settings):
    settings.TURNLIGHT_ENCRYPTION_KEYS = ["hunter2"]

    with pytest.raises(CommandError, match="TURNLIGHT_ENCRYPTION_KEYS holds something that is not") as raised:
        run("export")
    assert "hunter2" not in str(raised.value)


def test_a_key_may_be_in_either_base64_alphabet(db, settings):
    settings.TURNLIGHT_ENCRYPTION_KEYS = [base64.b64encode(key := b"\xfb\xff" * 16).decode()]  # As openssl writes it.
    token = keys.encrypt("secret")

    settings.TURNLIGHT_ENCRYPTION_KEYS = [base64.urlsafe_b64encode(key).decode()]
    assert keys.decrypt(token) == "secret"
    keys.check_keys()


def test_after_a_rotation_only_the_new_key_is_needed(secrets):
    [old] = read_keys(keys.encryption_file())

    assert "Secrets encrypted anew" in run("rotatekey")

    new, kept = read_keys(keys.encryption_file())
    assert kept == old
    write_keys(keys.encryption_file(), [new])
    rotation.check_secrets()
    assert secrets() == PLAIN


def test_a_rotation_that_breaks_off_loses_nothing_and_can_be_run_again(secrets, monkeypatch):
    def replace_then_crash(secret, text):
        replace(secret, text)
        raise KeyboardInterrupt

    replace = rotation.StoredSecret.replace
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(rotation.StoredSecret, "replace", replace_then_crash)
        run("rotatekey")
    assert secrets() == PLAIN

    both = read_keys(keys.encryption_file())
    write_keys(keys.encryption_file(), both[:1])
    with pytest.raises(CommandError, match="lacks the encryption key"):
        run("export")

    write_keys(keys.encryption_file(), both)
    run("rotatekey")
    write_keys(keys.encryption_file(), read_keys(keys.encryption_file())[:1])
    assert secrets() == PLAIN


def test_a_rotation_keeps_a_secret_that_changed_under_it(secrets):
    stale = next(one for one in rotation.stored_secrets() if one.column == "api_key")
    Connection.objects.update(api_key="newer")

    assert stale.replace("token") == 0
    assert secrets()[0] == "newer"


def test_machines_can_be_given_a_new_key_one_by_one(secrets, settings, client):
    [old], new = read_keys(keys.encryption_file()), new_encryption_key()
    settings.TURNLIGHT_ENCRYPTION_KEYS = [new, old]
    Connection.objects.update(api_key="token")
    settings.TURNLIGHT_ENCRYPTION_KEYS = [old]
    assert secrets() == PLAIN

    settings.TURNLIGHT_ENCRYPTION_KEYS = [new, old]
    assert "Only the first key" in run("rotatekey")
    assert "already" in run("rotatekey")
    settings.TURNLIGHT_ENCRYPTION_KEYS = [new]
    assert (secrets(), client.get("/healthz").status_code) == (PLAIN, 200)

    settings.TURNLIGHT_ENCRYPTION_KEYS = [old]
    assert client.get("/healthz").json() == {"status": "wrong_key"}
    with pytest.raises(WrongKey):
        Connection.objects.update(api_key="unreadable for the others")


def test_no_key_is_made_that_another_machine_would_lack(secrets):
    Worker.objects.create(name=f"{socket.gethostname()}:1", started_at=0, seen_at=time.time())
    run("rotatekey")
    Worker.objects.create(name="elsewhere:1", started_at=0, seen_at=time.time())

    for options in ([], ["--secret"]):
        with pytest.raises(CommandError, match="elsewhere:1 runs on another machine"):
            run("rotatekey", *options)
    assert len(read_keys(keys.encryption_file())) == 2


def test_a_lost_key_costs_only_the_secrets_and_opens_no_source(secrets, client):
    keys.encryption_file().unlink()

    assert "Secrets given up" in run("rotatekey", "--lost-key")

    rotation.check_secrets()
    assert len(set(secrets()) - {"", *PLAIN}) == 3


def test_a_new_secret_key_signs_everybody_out(portal, project):
    keys.installation()
    assert portal.get(f"/p/{project.slug}/sources").status_code == 200

    run("rotatekey", "--secret")

    rotation.check_secrets()
    assert portal.get(f"/p/{project.slug}/sources").status_code == 302


def test_a_database_of_a_newer_version_is_left_alone(db):
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('core', '9999_next', '2030-01-01')")

    with pytest.raises(Conflict, match=r"newer Turnlight.*core\.9999_next"):
        prepare_database()


@pytest.mark.django_db(transaction=True)
def test_the_schema_lock_keeps_out_another_connection():
    def enter():
        with schema_lock(shared=True):
            entered.set()
        connection.close()

    entered = threading.Event()
    with schema_lock():
        (other := threading.Thread(target=enter)).start()
        assert not entered.wait(0.3)
    other.join()
    assert entered.is_set()

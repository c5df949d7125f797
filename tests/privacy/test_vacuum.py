import sqlite3
import threading
from io import StringIO

import pytest
from django.core.management import call_command
from django.db import connection

from apps.core.background import run_due_work
from apps.privacy.purging import files
from tests.evaluation.data import store, turn
from tests.privacy.searching import places_with
from tests.privacy.support import ERASURES, erase, secret


def files_with(words):
    if connection.vendor == "sqlite":
        return places_with(words)
    with connection.cursor() as cursor:
        cursor.execute("CHECKPOINT")
        cursor.execute(
            """SELECT relname FROM pg_class WHERE NOT relisshared
            AND position(%s IN pg_read_binary_file(pg_relation_filepath(oid))) > 0""",
            [words.encode()],
        )
        return {name for (name,) in cursor.fetchall()}


def test_vacuum_clears_what_an_erasure_leaves_in_a_large_databases_files(committed, api, project, monkeypatch):
    words = secret()
    monkeypatch.setattr(files, "LARGEST_REWRITTEN", 0)
    store(project, turn("a", question=words, answer=words, user="ana"), turn("b", user="bo"))
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE conversations_message")
        if connection.vendor == "sqlite":
            # Stands for the copies that SQLite leaves when it moves rows, which take a large database to come about.
            cursor.execute("PRAGMA secure_delete=OFF")
    erase(api, user_id="ana")
    connection.close()
    assert files_with(words) and not places_with(words, files=False)

    call_command("vacuum", stdout=StringIO())

    assert files_with(words) == set()
    assert project.sessions.get().message_count == 2


@pytest.mark.skipif(connection.vendor != "sqlite", reason="only SQLite has a log to empty")
def test_a_reader_of_the_log_delays_an_erasure_and_a_vacuum_and_fails_neither(committed, api, project, monkeypatch):
    monkeypatch.setattr(files, "_WAIT_FOR_READERS_SECONDS", 0)
    store(project, turn("a", question=(words := secret()), user="ana"))
    reader = sqlite3.connect(connection.settings_dict["NAME"], check_same_thread=False)
    reader.executescript("BEGIN; SELECT count(*) FROM conversations_message")

    api.post(ERASURES, {"user_id": "ana"})
    run_due_work()
    assert project.erasures.get().status == "running"

    threading.Timer(0.5, reader.close).start()
    call_command("vacuum", stdout=StringIO())
    assert files_with(words) == set()

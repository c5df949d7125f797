import gzip
import json
import os
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from apps.connections.models import Connection
from apps.conversations.models import Hold, Message, Session
from apps.core.times import DAY
from apps.imports.files import import_files
from apps.imports.held import reason_counts
from apps.imports.status import record_counts
from apps.streams import uploads
from apps.streams.models import State
from tests.sources import BASE, Source, mapping, row, texts
from tests.standins.braintrust import BraintrustStandIn
from tests.standins.langsmith import LangSmithStandIn

RECORDINGS = sorted(path.parent for path in (Path(__file__).parents[1] / "data/traces").glob("*/expected.json"))
STAND_INS = {"braintrust.jsonl": BraintrustStandIn, "langsmith.jsonl": LangSmithStandIn}


def data_file(recording):
    return next(path for path in recording.iterdir() if path.name != "expected.json")


def expected(recording):
    conversations = json.loads((recording / "expected.json").read_text())["conversations"]
    return {
        (one["user"], one["session"]): [(m["role"], m["content"]) for m in one["messages"]] for one in conversations
    }


def exported(capsys):
    capsys.readouterr()
    call_command("export")
    sessions = map(json.loads, filter(None, capsys.readouterr().out.split("\n")))
    return {
        (one["user_id"], one["session_id"]): [(m["role"], m["content"]) for m in one["messages"]] for one in sessions
    }


def write(path, rows):
    path.write_text("".join(json.dumps(one) + "\n" for one in rows))
    return path


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: path.name)
def test_a_recording_imports_as_its_conversations_with_no_mapping_given(db, capsys, recording):
    call_command("import", data_file(recording))

    assert " 0 held" in capsys.readouterr().out
    assert exported(capsys) == expected(recording)


@pytest.mark.parametrize(
    "recording", [one for one in RECORDINGS if data_file(one).name in STAND_INS], ids=lambda path: path.name
)
def test_a_recording_gives_the_same_conversations_through_its_provider(api, allow, clock, capsys, recording):
    clock.move_to(1_798_902_000 + DAY)
    with STAND_INS[data_file(recording).name]() as server:
        server.add(map(json.loads, data_file(recording).read_text().splitlines()))
        source = Source(api, allow(server).connection_body).activate()

    assert source.counts().keys() <= {"imported", "excluded", "replayed"}
    assert exported(capsys) == expected(recording)


def test_every_public_export_ends_accounted_for(project, shared):
    paths = [path for path in (shared / "data/exports").iterdir() if path.suffix != ".md"]
    assert paths
    for path in paths:
        source = import_files(project, [path], name=path.name)
        counts = record_counts(source)
        reasons = reason_counts(source, State.HELD) + reason_counts(source, State.EXCLUDED)

        assert counts["read"] and not counts["pending"], path.name
        assert sum(one.records for one in reasons) == counts["held"] + counts["excluded"]
        assert all(one.code and one.code != "unreadable_record" and one.reason.advice for one in reasons), path.name


@pytest.mark.first_start
def test_the_command_works_on_an_empty_home(turnlight):
    recording = next(one for one in RECORDINGS if one.name == "braintrust-session-trace")

    assert "10 imported" in turnlight.run("import", data_file(recording)).stdout
    sessions = turnlight.export()
    assert {one["session_id"] for one in sessions} == {session for _, session in expected(recording)}
    assert {one["verdict"] for one in sessions} == {None}


def test_importing_a_file_twice_adds_nothing_and_replace_maps_it_again(db, tmp_path, capsys):
    rows = write(tmp_path / "rows.jsonl", [row("a"), row("b", 1)])
    (tmp_path / "mapping.json").write_text(json.dumps(mapping(output="/input")), encoding="utf-8-sig")
    call_command("import", rows)

    call_command("import", rows, mapping=tmp_path / "mapping.json")
    assert "--replace" in capsys.readouterr().out
    assert (texts()[1], Connection.objects.count()) == ("Answer a", 1)

    call_command("import", rows, "--replace", mapping=tmp_path / "mapping.json")
    assert texts() == ["Question a", "Question a", "Question b", "Question b"]


def test_one_unreadable_file_stops_the_command_before_anything_is_imported(db, tmp_path):
    good = write(tmp_path / "good.jsonl", [row("a")])
    (tmp_path / "notes.txt").write_text("Dear diary")

    for bad in ("notes.txt", "missing.jsonl"):
        with pytest.raises(CommandError, match=bad):
            call_command("import", good, tmp_path / bad)

    assert not (Connection.objects.exists() or Session.objects.exists())


def test_a_broken_line_is_held_and_costs_no_neighbour(api):
    source = Source(api)
    source.upload(f'{json.dumps(row("a"))}\n{{"id": broken\n{json.dumps(row("b", 1))}\n'.encode())

    assert source.activate(mapping()).counts() == {"imported": 2, "held": 1}
    assert source.held()[0]["errors"] == ["unreadable_record"]
    assert source.status()["backfill"]["state"] == "complete"
    assert Session.objects.get().hold == Hold.NONE


def test_the_same_upload_twice_adds_nothing_even_without_times(api, clock):
    log = [{"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]}]
    source = Source(api)
    assert source.upload(log).json()["new_records"] == 1
    source.activate()
    before = list(Message.objects.values_list("id", "created_at"))

    clock.shift(DAY)
    assert source.upload(log).json()["new_records"] == 0
    source.work()

    assert list(Message.objects.values_list("id", "created_at")) == before


def test_a_held_record_is_imported_by_itself_when_a_later_file_brings_its_root(api):
    child = row("child", root_span_id="trace", span_parents=["root"], session="s2")
    source = Source(api)
    source.upload([row("a"), child])
    source.activate(mapping(user={"scope": "root", "path": "/metadata/user_id"}))
    assert source.counts() == {"imported": 1, "held": 1}

    source.upload([row("root", root_span_id="trace", span_attributes={"name": "app"})])
    source.work()

    assert source.counts() == {"imported": 2, "excluded": 1}


def test_filters_chosen_after_an_upload_apply_to_it(api):
    source = Source(api, filters=[{"path": "tags", "op": "eq", "values": ["old"]}])
    source.upload([row("a", tags=["old"]), row("b", 1, tags=["new"])])
    choice = {
        "revision": 2,
        "external_project_id": "file",
        "filters": [{"path": "tags", "op": "eq", "values": ["new"]}],
    }
    source.stream = source.call("PUT", f"{source.connection_path}/stream", choice)

    assert source.activate(mapping()).counts() == {"imported": 1}
    assert texts() == ["Question b", "Answer b"]


def test_an_upload_that_is_no_export_is_refused_by_name(api):
    response = Source(api).upload(b"PAR1\x00\x01\x02", name="traces.parquet")

    assert response.status_code == 422
    assert "traces.parquet" in response.json()["detail"]["message"]


def test_deleting_a_file_source_warns_of_its_only_copies(api):
    source = Source(api)
    source.upload([row("a"), row("b", output=None)])
    source.activate(mapping())

    [warning] = source.call("DELETE", source.connection_path, {"revision": 2, "lifecycle_revision": 2})["warnings"]

    assert "only copy" in warning


def test_the_command_reads_a_pipe(db):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe:
        pipe.write(json.dumps(row("a")))

    with os.fdopen(reading):
        call_command("import", f"/dev/fd/{reading}")

    assert texts() == ["Question a", "Answer a"]


def test_the_command_does_not_claim_to_keep_part_of_a_broken_file(db, tmp_path):
    rows = "".join(json.dumps(row(f"r{number}", input=os.urandom(300).hex())) + "\n" for number in range(3000))
    (tmp_path / "cut.gz").write_bytes(gzip.compress(rows.encode(), 1)[:-100])

    with pytest.raises(CommandError, match="Nothing was imported") as refusal:
        call_command("import", tmp_path / "cut.gz")

    assert "kept" not in str(refusal.value) and not Connection.objects.exists()


def test_the_command_names_its_option_for_an_ambiguous_date(db, tmp_path):
    (tmp_path / "chats.csv").write_text("session,time,question,answer\ns1,01/02/2026 10:00,Hi,Hello\n")

    with pytest.raises(CommandError, match="--date-order day-first"):
        call_command("import", tmp_path / "chats.csv")


def test_a_bad_upload_request_is_refused_and_stores_nothing(api):
    source = Source(api)
    address = f"{BASE}{source.path}/files"

    def file():
        return SimpleUploadedFile("rows.jsonl", json.dumps(row("a")).encode())

    for form in ({}, {"file": "text"}, {"other": file()}, {"file": [file(), file()]}, {"file": file(), "more": file()}):
        assert api.post(address, form, format="multipart").status_code == 422, form
    for kind in ("application/json", "multipart/form-data", "multipart/form-data; boundary=x", ""):
        assert api.generic("POST", address, b"{}", kind).status_code in (400, 422), kind
    assert api.get(address).status_code == 405
    assert source.counts() == {}


@pytest.mark.parametrize("moment", ["read_file", "compile_filters"])
def test_an_upload_to_a_source_that_is_deleted_meanwhile_is_refused(transactional_db, api, monkeypatch, moment):
    source, real = Source(api), getattr(uploads, moment)

    def deleting(*arguments, **options):
        source.call("DELETE", source.connection_path, {"revision": 2})
        return real(*arguments, **options)

    monkeypatch.setattr(uploads, moment, deleting)

    assert source.upload([row("a")]).status_code == 404

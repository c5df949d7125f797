import json
import re

import pytest
from django.core.management import CommandError, call_command

from apps.core.errors import InvalidInput
from apps.evaluation.models import Verdict
from apps.llm.models import ModelSettings
from apps.reviews.checking.cases import read_cases
from tests.standins.model import error, rate_limited

PAIR = {"id": "p", "prompt": "Pick", "a": "one", "b": "two", "winner": "a"}


def session(id, text="Thanks", is_success=True):
    messages = [{"role": "User", "content": text}, {"role": "Agent", "content": "Here you are."}]
    return {"id": id, "messages": messages, "labels": {"is_success": is_success}}


def jsonl(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.fixture
def check(transactional_db, project, tmp_path, capsys):
    def run(rows, *options):
        (path := tmp_path / "cases.jsonl").write_text(jsonl(*rows))
        call_command("check-judge", str(path), "--concurrency=1", *options)
        return dict(re.findall(r"^(.+?)  +(.+)$", capsys.readouterr().out, re.MULTILINE))

    return run


def test_sessions_are_scored_with_judge_errors_apart(check, project, model):
    ModelSettings.objects.create(project=project, input_price=100, output_price=100)
    model.cue("not JSON", rate_limited(0.01))
    rows = [session(0), session(1), session(2), session(3, "broken", False), session(4, is_success=False)]

    report = check(rows)

    assert (report["Answered"], report["Judge errors"][:21]) == ("4 of 5", "1 (1 malformed_reply)")
    assert report["Agreement"] == "75.0% (95% interval 30.1% to 95.4%), 3 of 4"
    assert report["Kappa"].startswith("0.50 (")
    assert report["Cost"] == f"${model.tokens / 10_000:.4f}"
    assert not Verdict.objects.exists()


def test_a_pair_counts_only_if_both_orders_pick_the_winner(check, model):
    def first_unless_told(call):
        better = "2" if "best" in call.user.splitlines()[-1] else "1"
        return {"comparison_reason": "", "better_request": better, "is_significantly_better": False}

    model.answer = first_unless_told

    report = check([PAIR, PAIR | {"id": "q", "b": "best", "winner": "B"}], "--concurrency=2")

    assert len(model.calls) == 4
    assert (report["Labelled a"], report["Labelled b"]) == ("judged tie 1", "judged b 1")
    assert report["Agreement"].endswith("1 of 2") and report["Changed with the order"].endswith("1 of 2")
    assert report["Agreement, a shown first"].endswith("2 of 2")
    assert report["Cost"].startswith("unknown")


def test_a_refused_key_ends_the_run(check, model):
    model.answer = lambda call: error(401, "No.", code="invalid_api_key")

    with pytest.raises(CommandError, match="Stopped early"):
        check([session(number) for number in range(5)])
    assert len(model.calls) == 1


def test_without_a_model_it_says_how_to_set_one(check):
    with pytest.raises(CommandError, match="TURNLIGHT_JUDGE_URL"):
        check([PAIR])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "no sessions or pairs"),
        (jsonl(PAIR) + "\n{", "line 2: Not valid JSON"),
        (json.dumps([PAIR]), "line 1: Expected a session"),
        (jsonl(PAIR, PAIR), "line 2: The id p was used"),
        (jsonl(PAIR, session(1)), "mixes sessions and pairs"),
        (jsonl(PAIR | {"winner": "tie"}), "not a or b"),
        (jsonl(session(1, is_success="no")), "labels.is_success"),
        (jsonl(session(1)).replace("User", "Robot"), "not User or Agent"),
        ("caf\xe9", "not UTF-8"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, text, cause):
    (path := tmp_path / "cases.jsonl").write_bytes(text.encode("latin-1"))

    with pytest.raises(InvalidInput, match=cause):
        read_cases(path)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "cases.jsonl").write_text(f"\ufeff{jsonl(session(1))}\n\n{jsonl(session(2))}\n", newline="\r\n")

    assert [case.lines[0].text for case in read_cases(path)] == ["Thanks", "Thanks"]


def test_values_as_a_data_frame_writes_them_are_understood(tmp_path):
    row = session(1) | {"labels": {"is_success": "False", "is_escalated": 1, "corrections": 2.0}}
    (path := tmp_path / "cases.jsonl").write_text(jsonl(row).replace("User", " USER "))

    [case] = read_cases(path)

    assert (case.labels.is_success, case.labels.is_escalated, case.labels.corrections) == (False, True, 2)
    assert case.lines[0].role == "user"


def test_the_public_data_sets_are_read(shared):
    sizes = {path.stem: len(read_cases(path)) for path in (shared / "data/labelled").glob("*.jsonl")}

    assert sizes == {"airline-sessions": 100, "instruction-pairs": 210, "maths-sessions": 48}

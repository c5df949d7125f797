import gzip
import json
import random
from contextlib import suppress
from io import BytesIO
from pathlib import Path

import msgspec
import pytest

from apps.core.errors import InvalidInput
from apps.streams.readers.files import read_file

EXPORTS = Path(__file__).parents[4] / "shared/data/exports"
HEADER = "Session ID,User ID,Timestamp,Role,Content\n"
CALL = {"id": "c", "function": {"name": "find", "arguments": "{}"}}
TOOL_CHAT = [
    {"role": "system", "content": "Be kind"},
    {"role": "assistant", "content": "Welcome"},
    {"role": "user", "content": "48213"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c", "content": "sent"},
    {"role": "assistant", "content": [{"type": "text", "text": "Shipped"}]},
]


def read(data, now=1.8e9, **options):
    return list(read_file(BytesIO(data.encode() if isinstance(data, str) else data), now=now, **options).records)


def span(id, **fields):
    return json.dumps({"id": id, "span_id": id, "root_span_id": id, **fields})


def texts(records):
    return [[message["content"] for message in record["messages"]] for record in records]


@pytest.mark.parametrize("path", sorted(EXPORTS.glob("*.json*")), ids=lambda path: path.name)
def test_real_exports_are_recognised(path):
    contents = read_file(BytesIO(path.read_bytes()), now=1)
    assert contents.format == path.name.split("-")[0]
    assert {bool(record["created"]) for record in contents.records} == {True}


@pytest.mark.parametrize("layout", ["%s\n%s\n", "\ufeff%s\r\n\r\n%s", "[%s,%s]", "[\n%s,\n%s\n]", '{"data":[%s,%s]}'])
@pytest.mark.parametrize("size", [1, 3_000_000])
def test_every_json_layout_gives_the_same_records(layout, size):
    text = 'é\\"' * (size // 10 + 1)
    data = (layout % (span("a", input=text), span("b", input="\0\ud83d", output=float("nan")))).encode()
    for packed in (data, gzip.compress(data, 1)):
        assert [record["input"] for record in read(packed)] == [text, "\ufffd\ufffd"]


@pytest.mark.parametrize(
    "bad",
    ['{"id": "x", "input": [', "oops", span("x", input="x" * 17 * 2**20), span("x", input=[[]] * 400_000)],
    ids=len,
)
def test_a_bad_line_costs_only_itself(bad):
    first, held, last = read(f"{span('a')}\n{bad}\n{span('b')}\n")
    assert (first["id"], last["id"]) == ("a", "b")
    assert held["native"]["unreadable"].startswith("Line 2: ")


def test_a_truncated_array_gives_its_rows_and_then_fails():
    records = read_file(BytesIO(f'[{span("a")},{{"id": "b'.encode()), now=1).records
    assert next(records)["id"] == "a"
    with pytest.raises(InvalidInput, match="cut short"):
        next(records)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b" \n", "no rows"), (b"PAR1", "Parquet"), (b"a,b\n1,2", "not recognised"), (HEADER.encode("utf-16"), "UTF-8")],
)
def test_a_refusal_names_its_cause(data, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(data)


@pytest.mark.parametrize(
    "data",
    [
        "id,trace_id,type,start_time,user_id,input\no,t,SPAN,2026-07-20 13:31:26.122000,ana,48213\n",
        'id,traceId,type,startTime,userId,input\n"""o""","""t""",,20/07/2026 13:31:26.122,"""ana""","""48213"""\n',
    ],
)
def test_both_langfuse_csv_styles(data):
    (record,) = read(data)
    assert (record["id"], record["input"], record["metadata"]["user_id"]) == ("t:o", "48213", "ana")
    assert record["created"] == "2026-07-20T13:31:26.122000Z"


def test_a_patch_is_merged_into_its_post():
    run = {"id": "r", "trace_id": "r"}
    lines = [run | {"operation": "patch", "outputs": {"output": "A"}}, run | {"operation": "post", "inputs": {"q": 1}}]
    assert [(r["input"], r["output"]) for r in read("\n".join(map(json.dumps, lines)))] == [({"q": 1}, "A")]


def test_tool_calls_stay_on_the_reply_and_ids_ignore_the_clock():
    data = json.dumps({"messages": TOOL_CHAT})
    (record,) = read(data)
    assert texts([record]) == [["Welcome", "48213", "Shipped"]]
    assert record["messages"][2]["tool_calls"] == [{"name": "find", "arguments": "{}", "result": "sent", "error": ""}]
    assert record["native"]["undated"]
    assert read(data, now=1.9e9)[0]["id"] == record["id"]


def test_a_repeated_history_adds_only_its_tail():
    turn = [{"from": "human", "value": "yes"}, {"from": "gpt", "value": "ok"}]
    lines = [json.dumps({"session_id": "s", "conversations": turn * count}) for count in (1, 2)]
    first, second = read("\n".join(lines))
    assert first["id"] == read(lines[0])[0]["id"] != second["id"]


@pytest.mark.parametrize(("second_time", "turns"), [(1796115600, 1), (1796115660, 2)])
def test_the_same_turn_counts_again_only_at_another_time(second_time, turns):
    lines = [{"session_id": "s", "timestamp": time, "messages": TOOL_CHAT[2:]} for time in (1796115600, second_time)]
    assert len({record["id"] for record in read(json.dumps(lines))}) == turns


@pytest.mark.parametrize("step", [1, -1])
def test_coarse_times_keep_their_order(step):
    rows = [
        f"s,{'bot' if n % 2 else 'ana'},2026-01-15 09:0{n // 4},{'Agent' if n % 2 else 'Customer'},{n}"
        for n in range(6)
    ]
    records = read("Report\n\n" + HEADER + "\n".join(rows[::step]))
    assert texts(records) == [["0", "1"], ["2", "3"], ["4", "5"]]
    assert records[0]["metrics"]["start"] < records[1]["metrics"]["start"]
    assert {record["metadata"]["user_id"] for record in records} == {"ana"}


def test_an_ambiguous_date_is_settled_or_refused():
    data = "date;question;answer\n01/02/2026 1:00 PM;Q;A\n"
    with pytest.raises(InvalidInput, match="line 2") as refusal:
        read(data)
    assert refusal.value.code == "ambiguous_date"
    assert read(data, date_order="month-first")[0]["created"] == "2026-01-02T13:00:00Z"
    assert min(record["created"] for record in read(data + "13/02/2026;Q;A")) == "2026-02-01T13:00:00Z"


def test_damaged_files_raise_only_invalid_input():
    rng = random.Random(1)
    samples = [json.dumps({"messages": TOOL_CHAT}), HEADER + 's,u,1/13/2026 9:00,user,"a"\n', f"[{span('a')}]"]
    for _ in range(900):
        data = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randint(0, 5)] = rng.choice([b'"', b"[", b"}", b",", b"\n", b"\xff", b"\0", b"9", b""])
        with suppress(InvalidInput):
            assert msgspec.json.encode(read(bytes(data))).startswith(b"[")


def test_only_a_whole_repeated_header_is_skipped():
    assert texts(read("user,bot\n\ufeffuser,bot\nWho are you?,bot\n")) == [["Who are you?", "bot"]]


def test_rows_of_one_moment_keep_their_order_when_the_agent_speaks_first_and_the_user_last():
    said = [("assistant", "Welcome"), ("user", "48213"), ("assistant", "Shipped"), ("user", "Thanks")]
    records = read(HEADER + "".join(f"s1,ana,2026-05-01 10:00,{role},{text}\n" for role, text in said))

    assert [(one["role"], one["content"]) for record in records for one in record["messages"]] == said

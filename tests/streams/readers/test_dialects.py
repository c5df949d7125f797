"""Files as other tools write them, from the bytes to the conversation."""

import gzip
import json
import random

import pytest

from apps.core.errors import InvalidInput
from apps.streams.readers import unpacking
from tests.mappings.engine.helpers import agent, proposed, run, stored, user
from tests.streams.readers.test_files import HEADER, read, texts

START, END = "2026-01-01T00:00:00Z", "2026-01-01T00:00:01Z"
CALL = {"id": "c", "name": "find", "args": {"a": 1}}
LANGCHAIN = [
    ("human", "HumanMessage", {"content": "Where is it?"}),
    ("ai", "AIMessage", {"content": "", "tool_calls": [CALL]}),
    ("tool", "ToolMessage", {"content": "sent", "tool_call_id": "c"}),
    ("ai", "AIMessageChunk", {"content": "On its way."}),
]
ANTHROPIC = [
    user([{"type": "image", "source": {}}, {"type": "text", "text": "Where is it?"}]),
    agent([{"type": "thinking", "thinking": "Hm"}, {"type": "tool_use", "id": "c", "name": "find", "input": {"a": 1}}]),
    user([{"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "sent"}]}]),
    agent([{"type": "text", "text": "On its way."}]),
]
GEMINI = [
    {"role": "user", "parts": [{"text": "Where is it?"}]},
    {"role": "model", "parts": [{"functionCall": CALL}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": "sent"}}]},
    {"role": "model", "parts": [{"text": "On its way."}]},
]
IDS = {"user_id": "ana", "thread_id": "s"}
RUN = {"trace_id": "r", "start_time": START, "end_time": END}
ROOT = RUN | {"run_type": "chain", "inputs": {"question": "Where is it?"}, "outputs": {"answer": "On its way."}}
TOOL = RUN | {"run_type": "TOOL", "name": "find", "inputs": {"a": 1}, "outputs": {"output": "sent"}}
SAID = {"input": "Where is it?", "output": "On its way."}
TRACE = {"id": "t", "timestamp": START, "bookmarked": False, "name": "chat", "userId": "ana", "sessionId": "s"}
SPAN = {"id": "o", "traceId": "t", "type": "SPAN", "name": "chat", "startTime": START, "endTime": END}
FIND = SPAN | {
    "id": "f",
    "parentObservationId": "o",
    "type": "TOOL",
    "name": "find",
    "input": {"a": 1},
    "output": "sent",
}

FILES = {
    "Anthropic": IDS | {"chat_messages": ANTHROPIC},
    "Gemini": IDS | {"contents": GEMINI},
    "LangChain, flat": IDS | {"messages": [{"type": kind, **fields} for kind, _, fields in LANGCHAIN]},
    "LangChain, as dicts": IDS | {"messages": [{"type": kind, "data": fields} for kind, _, fields in LANGCHAIN]},
    "LangChain, serialised": IDS
    | {"messages": [{"type": "constructor", "id": ["lc", name], "kwargs": fields} for _, name, fields in LANGCHAIN]},
    "LangSmith's CLI": [ROOT | {"run_id": "r", "custom_metadata": IDS}, TOOL | {"run_id": "k", "parent_run_id": "r"}],
    "LangSmith's v2 page": {
        "items": [ROOT | {"id": "r", "metadata": IDS}, TOOL | {"id": "k", "parent_run_ids": ["r"]}]
    },
    "Langfuse's tables, both with texts": [TRACE | SAID, SPAN | SAID, FIND],
    "Langfuse's tables, texts on the trace": [TRACE | SAID, SPAN, FIND],
    "Langfuse's tables, texts on the span": [TRACE, SPAN | SAID, FIND],
}


def messages(*files):
    """Each file is mapped by itself, as separate imports are."""
    outcomes = [
        each for file in files if (records := read(json.dumps(file))) for each in run(proposed(records)[1], records)
    ]
    assert not [outcome.errors for outcome in outcomes if outcome.disposition == "held"]
    return stored(outcomes)["ana", "s"]


@pytest.mark.parametrize("name", FILES)
def test_one_turn_with_its_tool_call(name):
    question, reply = messages(FILES[name])

    assert (question.content, reply.content) == ("Where is it?", "On its way.")
    assert reply.tool_calls == ({"name": "find", "arguments": '{"a":1}', "result": "sent", "error": ""},)


def test_langfuses_tables_imported_apart_give_one_turn_but_two_roots_give_two():
    root = SPAN | SAID | {"userId": "ana", "sessionId": "s"}

    assert len(messages([TRACE | SAID], [root])) == 2
    assert len(messages([root, root | {"id": "p"}])) == 4


def test_a_turn_that_ends_in_a_call_keeps_it():
    _, reply = messages(IDS | {"messages": [user("A person, please"), agent("", tool_calls=[CALL | {"result": "ok"}])]})

    assert (reply.role, reply.content, reply.tool_calls[0]["name"]) == ("Agent", "", "find")


@pytest.mark.parametrize(
    "time", [1767225600, "1767225600", 1767225600000, "2026-01-01 00:00", "2026-01-01 00:00:00 UTC"]
)
def test_a_json_export_keeps_a_respelled_time(time):
    for row in (
        ROOT | {"id": "r", "start_time": time},
        SPAN | {"startTime": time},
        {"id": "a", "root_span_id": "a", "created": time},
    ):
        assert read(json.dumps(row))[0]["created"] == START


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_rows_are_put_in_order_even_when_a_turn_shares_one_time(seed):
    rows = [f"{s},ana,2026-01-15 09:0{n // 2},{('user', 'bot')[n % 2]},{s}{n}" for s in "abc" for n in range(6)]
    random.Random(seed).shuffle(rows)

    assert texts(read(HEADER + "\n".join(rows))) == [[f"{s}{n}", f"{s}{n + 1}"] for s in "abc" for n in (0, 2, 4)]


def test_gzip_that_expands_too_far_is_refused(monkeypatch):
    packed = gzip.compress(json.dumps(FILES["Gemini"]).encode() + b"\n" + b" " * 3_000_000)
    assert len(read(packed)) == 1

    monkeypatch.setattr(unpacking, "FREE_EXPANSION", 2_000_000)
    with pytest.raises(InvalidInput, match="more than 200 times"):
        read(packed)

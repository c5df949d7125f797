"""Real SDKs' traces, with no mapping given."""

import json

import pytest

from tests.mappings.engine.helpers import (
    CASES,
    conversations,
    copies,
    proposed,
    read,
    recording,
    roots_first,
    run,
    texts,
)


def turns(outcomes):
    assert not [outcome.errors for outcome in outcomes if outcome.disposition == "held"]
    return {each.turn.origin: (each.turn.user_id, each.turn.session_id, texts(each)) for each in outcomes if each.turn}


@pytest.mark.parametrize("case", CASES)
def test_a_recording_gives_its_conversations_and_its_one_tool_call(case):
    records, expected = recording(case)

    outcomes = run(proposed(records)[1], records)

    calls = [
        (texts(outcome)[0], json.loads(call["arguments"]), "Parcelo" in call["result"])
        for outcome in outcomes
        if outcome.turn
        for call in outcome.turn.messages[1].tool_calls
        if call["name"] != "final_answer"
    ]
    assert len(turns(outcomes)) == 10
    assert conversations(outcomes) == expected
    assert calls == [("48213", {"order_id": "48213"}, True)]


@pytest.mark.parametrize("case", CASES)
def test_a_proposal_from_a_sample_fits_the_traffic_outside_it(case):
    records, _ = recording(case)
    traffic = copies(records, 7)
    expected = turns(run(proposed(records)[1], traffic))

    for size in (2, 10, 50):
        assert turns(run(proposed(traffic, roots_first(traffic, size)[0])[1], traffic)) == expected


@pytest.mark.parametrize("pair", list(zip(CASES, CASES[1:] + CASES[:1], strict=True)), ids="+".join)
def test_two_frameworks_in_one_sample_each_keep_their_turns(pair):
    first, second = (recording(case)[0] for case in pair)
    apart = run(proposed(first)[1], first) + run(proposed(second)[1], second)

    assert turns(run(proposed(first + second)[1], first + second)) == turns(apart)


@pytest.mark.parametrize(
    ("name", "opening", "messages", "not_ready"),
    [
        ("braintrust-span-long-history.json", "anon_4", 44, set()),
        ("braintrust-span-responses.json", None, 0, {"tool_step"}),
        ("langfuse-api-observations-v2.json", "What is the capital of France?", 8, {"missing_output"}),
        ("langfuse-trace-google-adk.json", "hi", 2, set()),
        ("langfuse-trace-langgraph.json", "Search the web for 'example' and summarize.", 2, set()),
        ("langfuse-trace-openai-agents.json", "What's the weather in Tokyo?", 2, {"tool_step"}),
        ("langsmith-api-runs-query.json", "Name a primary color.", 8, set()),
        ("langsmith-run-operations.jsonl", "Which 3 genres generated the most revenue?", 2, set()),
    ],
)
def test_other_peoples_exports(shared, name, opening, messages, not_ready):
    records = read(shared / "data/exports" / name)

    outcomes = run(proposed(records)[1], records)

    found = list(conversations(outcomes).values())
    assert sum(map(len, found)) == messages
    assert opening is None or ("User", opening) in [conversation[0] for conversation in found]
    assert {code for outcome in outcomes for code in outcome.errors} - {"no_matching_rule"} == not_ready

import json
import re

import pytest

from apps.mappings.engine import reasons
from apps.mappings.engine.pointers import Pointer
from apps.mappings.engine.preview import preview, sample_digest
from apps.mappings.suggest.outline import outline
from apps.portal.editor.tree import MAX_NODES, record_tree
from tests.mappings.engine.helpers import (
    CASES,
    NOW,
    REPOSITORY,
    agent,
    mapping,
    recording,
    rule,
    span,
    traces_of,
    turn,
    user,
    where,
)

LEARNING = {"kind": "profile", "learning_id": "7"}


def previewed(compiled, records, context=()):
    return preview(compiled, records, traces_of([*records, *context]), now=NOW)


def guidance(result):
    return {
        each["code"]: [
            (found["field"], found["scope"], found["path"], found["transform"]) for found in each["candidates"]
        ]
        for each in result["field_guidance"]
    }


def test_a_ready_record_shows_its_values_and_where_they_came_from():
    fields = {
        "user": {"scope": "root", "path": "/metadata/nobody", "fallback": "/metadata/who"},
        "source": {"constant": "web"},
    }
    record = turn("a", parent="root", metadata={"agent_version": "v2", "reflexio": {"retrieved_learnings": [LEARNING]}})

    result = previewed(mapping(rule(fields)), [record], [span("root", metadata={"who": "bo"})])

    (proposal,) = result["records"]
    assert [(each["role"], each["content"]) for each in proposal.pop("messages")] == [
        ("User", "Hi there"),
        ("Agent", "Hello to you"),
    ]
    assert proposal == {
        "id": "a",
        "messageId": "a",
        "user": "bo",
        "session": "s1",
        "input": "Hi there",
        "output": "Hello to you",
        "version": "v2",
        "source": "web",
        "references": [LEARNING],
        "capture": "valid",
        "diagnostics": [],
        "errors": [],
        "provenance": {
            "user": "root:/metadata/who",
            "session": "current:/metadata/session_id",
            "input": "current:/input",
            "output": "current:/output",
            "version": "current:/metadata/agent_version",
            "references": "current:/metadata/reflexio/retrieved_learnings",
            "source": "constant",
            "timestamp": "current:/created",
            "completion": "current:/metrics/end",
        },
        "disposition": "ready",
        "evaluation_readiness": "ready",
        "learning_eligibility": {"eligible": True, "reasons": []},
        "rule_name": "Response",
        "history": {},
    }
    assert result["field_guidance"] == []


def test_counts_blockers_and_coverage_add_up():
    compiled = mapping(*(rule(name=tag, when=[where("/tags", tag)]) for tag in "ab"), unmatched="excluded")
    records = [
        turn("1", tags=["a"]),
        turn("2", tags=["a"], output=None, error="Boom"),
        turn("3", tags=["b"], output=None),
        turn("4", tags=["a", "b"]),
        turn("5"),
    ]

    result = previewed(compiled, records)

    assert [result[key] for key in ("sourceRecords", "ready", "held", "excluded", "messages")] == [5, 1, 3, 1, 2]
    assert result["blockers"] == [{"code": "missing_output", "count": 2}, {"code": "rule_conflict", "count": 1}]
    assert result["rule_coverage"] == [
        {"rule_name": "a", "matched": 3, "conflicted": 1, "ready": 1, "held": 2, "excluded": 0},
        {"rule_name": "b", "matched": 2, "conflicted": 1, "ready": 0, "held": 2, "excluded": 0},
    ]
    failed = result["records"][1]
    assert (failed["input"], failed["diagnostics"], failed["evaluation_readiness"]) == (
        "Hi there",
        ["span_failed"],
        "not_ready",
    )


@pytest.mark.parametrize(
    ("values", "capture"),
    [
        ([None], "missing"),
        ([[]], "empty"),
        ([json.dumps([LEARNING])], "valid"),
        ([[LEARNING, {"kind": "rumour", "learning_id": "8"}]], "malformed"),
        (["not a list"], "malformed"),
        ([], "unresolvable"),
        ([[LEARNING], [LEARNING]], "ambiguous"),
    ],
)
def test_capture_states(values, capture):
    fields = {"references": {"scope": "related.lookup", "path": "/output", "transform": "json"}}
    source = {"lookup": {"when": [where("/answers")]}}
    compiled = mapping(rule(fields, related_sources=source, reference_response_id_path="/answers"), version=2)
    lookups = [span(f"l{n}", parent="a", answers="a", output=value) for n, value in enumerate(values)]

    (proposal,) = previewed(compiled, [turn("a")], lookups)["records"]

    assert (proposal["disposition"], proposal["capture"]) == ("ready", capture)
    assert proposal["learning_eligibility"]["eligible"] is (capture in ("valid", "empty"))


def test_guidance_names_the_values_that_would_repair_a_mapping():
    root = span("root", metadata={"customerId": 17})
    record = span("a", parent="root", input=[user("Hi")], output={"answer": "Hello you"}, metadata={"thread_id": "t"})

    assert guidance(previewed(mapping(), [record], [root])) == {
        "missing_user": [("user", "root", "/metadata/customerId", "string")],
        "missing_session": [("session", "current", "/metadata/thread_id", "none")],
        "invalid_input": [("input", "current", "/input", "last_user_message")],
        "invalid_output": [("output", "current", "/output/answer", "none")],
    }


def test_guidance_warns_when_user_and_session_are_one():
    same_path = mapping(rule({"user": {"path": "/metadata/session_id"}}))

    collision = guidance(previewed(same_path, [turn()]))["identity_path_collision"]

    assert collision == [("user", "current", "/metadata/user_id", "none")]
    assert "identity_equals_session" in guidance(previewed(mapping(), [turn(metadata={"user_id": "s1"})]))


def test_a_path_into_json_text_explains_why_an_early_version_finds_nothing():
    result = previewed(mapping(rule({"input": {"path": "/input/q"}})), [turn(input='{"q": "Hi"}')])

    assert result["records"][0]["diagnostics"] == ["path_enters_json_text"]


def test_a_long_history_makes_a_small_preview_and_counts_each_message_once():
    messages = [message for n in range(2000) for message in (user(f"q{n}"), agent("a" * 3000))]
    compiled = mapping(rule(turn_layout="history_append", messages_path="/input", history_unbranched=True))

    result = previewed(compiled, [turn("a", input=messages[:-2]), turn("b", input=messages, at=1)])

    last = result["records"][1]
    assert (result["messages"], last["input"], last["diagnostics"]) == (4000, "q1999", ["preview_shortened"])
    assert (last["history"]["new"], last["history"]["known"]) == (2, 3998)
    assert len(json.dumps(result)) < 60_000


def test_digests_follow_content_and_not_order():
    records, child = [turn("a"), turn("b")], span("c", parent="a")
    result = previewed(mapping(), records, [child])
    changed = previewed(mapping(unmatched="excluded"), records, [child | {"output": "x"}])

    assert result["sample_digest"] == sample_digest(records[::-1], traces_of([child, *records[::-1]]))
    for key in ("sample_digest", "mapping_digest", "policy_digest"):
        assert re.fullmatch("[a-f0-9]{64}", result[key])
        assert result[key] != changed[key]


def test_every_code_that_the_engine_writes_has_words_and_a_line_in_the_reference():
    source = "".join(path.read_text() for path in (REPOSITORY / "apps/mappings/engine").glob("*.py"))
    calls = re.findall(r"(?:\.hold|\.wait|\.exclude|\.note|notes\.append)\((.*)\)", source)
    codes = {code for call in calls for code in re.findall(r'(?<!f)"(\w+)"', call)}
    reference = (REPOSITORY / "docs/mapping.md").read_text()

    assert len(codes) > 20
    assert codes <= set(reasons.REASONS)
    assert [code for code in codes if f"`{code}`" not in reference] == []
    assert reasons.explain("moon_phase").title == "Moon phase"


def test_the_tree_opens_json_text_and_its_pointers_lead_to_its_values():
    record = turn(input=json.dumps({"a/b": [7], "messages": [user("Hi")]}))

    logged = next(node for node in record_tree(record) if node.key == "input")

    numbers, messages = logged.children
    (seven,) = numbers.children
    assert (logged.kind, logged.opened, messages.kind, messages.opened) == ("object", True, "array", False)
    assert (seven.path, seven.text) == ("/input/a~1b/0", "7")
    assert Pointer(seven.path).get(record) == 7


def test_the_tree_of_a_huge_record_is_small():
    def count(nodes):
        return sum(1 + count(node.children) for node in nodes)

    nodes = record_tree(turn(input=[list(range(500))] * 500, output="x" * 6_000_000))

    assert count(nodes) == MAX_NODES
    assert max(len(node.text) for node in nodes) == 300


@pytest.mark.parametrize("case", CASES[::4])
def test_an_outline_is_short_and_shows_where_the_ids_are(case):
    records, _ = recording(case)

    text = json.dumps(outline(records, traces_of(records)))

    assert "conv-" in text
    assert len(text) < 40_000

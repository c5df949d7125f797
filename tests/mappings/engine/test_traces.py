"""Rules that look beyond the record: conditions, scopes, authority, scores and tool spans."""

import pytest

from apps.connections.providers.records import score_record
from apps.mappings.engine.tools import MAX_CALL_TEXT, MAX_CALLS
from tests.mappings.engine.helpers import (
    IDS,
    agent,
    conversations,
    mapping,
    one,
    rule,
    run,
    span,
    state,
    texts,
    turn,
    user,
    where,
)

NAME = "/span_attributes/name"
ROOT_USER = {"user": {"scope": "root", "path": "/metadata/user_id"}}
TRACE_USER = {"user": {"scope": "trace", "path": "/metadata/who"}}
CALL_SOURCE = {"when": [where(NAME, "call")], "correlations": [{"current_path": "/n", "related_path": "/n"}]}
MESSAGES = {
    "input": {"path": "/input", "transform": "last_user_message"},
    "output": {"path": "/output", "transform": "last_agent_message"},
}


def related(fields, **settings):
    return mapping(rule(fields, related_sources={"call": CALL_SOURCE}, **settings), version=2)


def score(id, value, *, on, name="good"):
    return score_record(id=id, trace_id="root", span_id=on, name=name, value=value, created=None)


@pytest.mark.parametrize(
    ("condition", "matches"),
    [
        (where("/is_root", "true"), True),
        (where("/metadata/count", "3"), True),
        (where("/tags", "b", "z"), True),
        (where("/metadata/empty"), True),
        (where("/metadata/nothing"), False),
        (where("/metadata/absent", ""), False),
        (where(NAME, "Turn"), False),
    ],
)
def test_conditions(condition, matches):
    record = turn(tags=["a", "b"], metadata={"count": 3, "empty": "", "nothing": None})

    expected = ("ready",) if matches else ("held", "no_matching_rule")
    assert state(one(mapping(rule(when=[where("/id"), condition])), record)) == expected


def test_two_rules_for_one_record_are_a_conflict():
    compiled = mapping(rule(when=[where("/tags", "a")]), rule(when=[where("/tags", "b")]), unmatched="excluded")
    records = [turn("1", tags=["a"]), turn("2", tags=["a", "b"]), turn("3")]

    assert list(map(state, run(compiled, records))) == [
        ("ready",),
        ("held", "rule_conflict"),
        ("excluded", "no_matching_rule"),
    ]


def test_without_a_root_only_what_needs_it_waits():
    orphan, root = turn("a", parent="root"), span("root", metadata={"user_id": "bo"})
    by_root_name = mapping(rule(when=[where(NAME, "turn", scope="root")]), unmatched="excluded")
    root_version = mapping(rule({"version": {"scope": "root", "path": "/metadata/v"}}))

    assert state(one(root_version, orphan, final=False)) == ("ready",)
    for compiled in (mapping(rule(ROOT_USER)), by_root_name):
        assert state(one(compiled, orphan, final=False)) == ("pending", "root_missing")
        assert state(one(compiled, orphan, final=True)) == ("held", "root_missing")
        assert state(one(compiled, orphan, final=False, complete=False)) == ("pending", "trace_incomplete")
        assert state(one(compiled, orphan, context=[root], complete=False)) == ("ready",)
    assert one(mapping(rule(ROOT_USER)), orphan, context=[root]).turn.user_id == "bo"


def test_a_root_that_is_still_running_may_yet_get_the_value():
    compiled, child = mapping(rule(ROOT_USER)), turn("a", parent="root")

    assert state(one(compiled, child, context=[span("root", metrics={})], final=False)) == ("pending", "missing_user")
    assert state(one(compiled, child, context=[span("root")], final=False)) == ("held", "missing_user")


def test_of_several_roots_the_one_above_counts():
    roots = [span(id, trace="t", metadata={"user_id": id}) for id in ("r1", "r2")]
    compiled = mapping(rule(ROOT_USER))

    assert one(compiled, turn("a", parent="r2", trace="t"), context=roots).turn.user_id == "r2"
    assert state(one(compiled, turn("a", parent="lost", trace="t"), context=roots)) == ("held", "root_ambiguous")


def test_a_rule_for_roots_does_not_silently_drop_a_turn_whose_parent_was_never_logged():
    compiled = mapping(rule(when=[where("/is_root", "true")]), unmatched="excluded")
    records = [turn("a", parent="lost"), turn("b", parent="a", trace="lost"), span("c", parent="lost")]

    assert [outcome.errors for outcome in run(compiled, records)] == [
        ("root_missing",),
        ("no_matching_rule",),
        ("no_matching_rule",),
    ]


@pytest.mark.parametrize(
    ("values", "complete", "expected"),
    [
        (["bo", None, "bo", ""], True, ("ready",)),
        (["bo", "cy"], True, ("held", "ambiguous_user")),
        ([None], True, ("pending", "missing_user")),
        (["bo"], False, ("pending", "trace_incomplete")),
    ],
)
def test_the_trace_scope_needs_one_value(values, complete, expected):
    others = [span(f"c{n}", parent="a", metadata={"who": value}) for n, value in enumerate(values)]

    outcome = one(mapping(rule(TRACE_USER), version=3), turn("a"), context=others, complete=complete, final=False)

    assert state(outcome) == expected


@pytest.mark.parametrize(
    ("own", "theirs", "complete", "expected"),
    [
        (1, [1, 2], True, ("ready",)),
        (1, [1, 1], True, ("held", "related_ambiguous")),
        (1, [2], True, ("pending", "related_missing")),
        (None, [None], True, ("pending", "related_missing")),
        (1, [1], False, ("pending", "trace_incomplete")),
    ],
)
def test_a_related_source_needs_exactly_one_span(own, theirs, complete, expected):
    calls = [span(f"c{place}", parent="a", name="call", output=f"Reply {n}", n=n) for place, n in enumerate(theirs)]
    compiled = related({"output": {"scope": "related.call", "path": "/output"}})

    outcome = one(compiled, turn("a", n=own), context=calls, complete=complete, final=False)

    assert state(outcome) == expected
    assert not outcome.turn or texts(outcome)[1] == "Reply 1"


@pytest.mark.parametrize(("response_id", "count"), [("a", 1), ("other", 0), (None, 0)])
def test_references_on_a_related_span_must_name_the_reply(response_id, count):
    call = span("c", parent="a", name="call", n=1, output=["7"], response=response_id)
    fields = {"references": {"scope": "related.call", "path": "/output"}}
    compiled = related(fields, reference_response_id_path="/response", reference_kind="profile")

    assert len(one(compiled, turn("a", n=1), context=[call]).turn.messages[1].learnings) == count


@pytest.mark.parametrize(
    ("layout", "authority", "said"),
    [
        ("nested", "root", ["Outer"]),
        ("nested", "current", ["Inner"]),
        ("nested", "unresolved", []),
        ("standard", "root", ["Outer", "Inner"]),
    ],
)
def test_a_turn_logged_at_two_levels(layout, authority, said):
    records = [turn("a", output="Outer"), turn("b", parent="a", at=1, output="Inner")]

    outcomes = run(mapping(rule(layout=layout, authority=authority)), records)

    assert [text for role, text in conversations(outcomes).get(("ana", "s1"), []) if role == "Agent"] == said
    assert said or {outcome.errors for outcome in outcomes} == {("authority_unresolved",)}


def test_scores_go_to_the_turns_that_they_are_about():
    turns = [turn("a", parent="root", scores={"own": 1}), turn("b", parent="root")]
    context = [
        span("root", scores={"thumbs": 1}),
        span("call", parent="a", trace="root"),
        score("1", 1.0, on="a"),
        score("2", 0.0, on="call"),
        score("3", 0.25, on="a", name="own"),
        score("4", 3.0, on=None, name="whole"),
        score("5", 9.0, on="not logged"),
    ]

    first, second = (outcome.turn.scores for outcome in run(mapping(), turns, context=context))

    assert first == {"good": 0.5, "own": 1, "whole": 3, "thumbs": 1}
    assert second == {"whole": 3, "thumbs": 1}


def test_a_scorers_model_call_is_not_a_turn():
    judge_call = turn("judge", parent="score:1", trace="root")

    assert state(one(mapping(), judge_call, context=[span("root"), score("1", 1, on="root")])) == (
        "excluded",
        "scorer_span",
    )


def test_spans_that_are_each_others_parents_and_very_deep_traces_map():
    ring = [turn("a", parent="b", trace="t"), turn("b", parent="a", trace="t")]
    chain = [turn(str(n), parent=str(n - 1) if n else None, trace="deep", scores={"x": 1}) for n in range(3000)]

    assert {state(outcome) for outcome in run(mapping(), ring + chain)} == {("ready",)}


def test_a_call_seen_in_messages_and_as_a_span_counts_once_and_earlier_turns_calls_not_at_all():
    def asks(id, order):
        return agent(None, tool_calls=[{"id": id, "function": {"name": "find", "arguments": f'{{"order": {order}}}'}}])

    history = [user("One"), asks("old", 0), {"role": "tool", "tool_call_id": "old", "content": "?"}, agent("Done")]
    messages = [
        *history,
        user("Two"),
        asks("x", 1),
        {"role": "tool", "tool_call_id": "x", "content": "ok"},
        asks("y", 2),
    ]
    spans = [
        span("t2", parent="a", at=1, name="find", type="tool", input={"order": 2}, error="Timed out"),
        span("t1", parent="a", at=2, name="find", type="tool", input={"order": 1}, output="ok"),
        span("t1 again", parent="t1", trace="a", at=2, name="find", type="tool", input={"order": 1}, output="ok"),
        span("t3", parent="a", at=3, name="email", type="tool", output={"sent": True}),
    ]

    made = one(mapping(rule(MESSAGES), version=3), turn("a", input=messages, output=agent("Sorry")), context=spans).turn

    assert [tuple(call.values()) for call in made.messages[1].tool_calls] == [
        ("find", '{"order": 1}', "ok", ""),
        ("find", '{"order": 2}', "", "Timed out"),
        ("email", "", '{"sent":true}', ""),
    ]


def test_tool_calls_are_bounded_and_stay_with_their_own_turn():
    turns = [turn("a", parent="root"), turn("b", parent="root", at=1)]
    tools = [span(f"t{n}", parent="a", trace="root", type="tool", output="x" * 10_000) for n in range(80)]

    first, second = run(mapping(), turns, context=[span("root", metadata=IDS), *tools])

    assert [len(call["result"]) for call in first.turn.messages[1].tool_calls] == [MAX_CALL_TEXT] * MAX_CALLS
    assert second.turn.messages[1].tool_calls == ()

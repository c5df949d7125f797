import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.conversations.admission import admit, earlier_messages
from apps.conversations.models import Message
from apps.core.jsontext import encode, storable
from apps.mappings.engine.preview import preview
from apps.mappings.engine.reasons import REASONS
from apps.mappings.suggest.outline import outline
from apps.portal.editor.tree import record_tree
from apps.projects.services import create_project
from tests.mappings.engine.helpers import (
    IDS,
    NOW,
    agent,
    mapping,
    proposed,
    rule,
    run,
    span,
    traces_of,
    turn,
    user,
    where,
)

# Random keys would never get past the first lookup, so the values are made of the words that the engine looks for.
WORDS = st.sampled_from(
    "role content type text parts messages message choices kwargs data tool_calls function name arguments id result "  # noqa: SIM905
    "user assistant tool human tool_use tool_result function_call kind learning_id profile retrieved_learnings "
    "user_id session_id question answer created_at value attributes args a.b a/b".split()
)
SCALARS = (
    st.none()
    | st.booleans()
    | st.integers(-(10**30), 10**400)
    | st.floats(allow_nan=False, allow_infinity=False)
    | WORDS
    | st.text(max_size=8).map(storable)
    | st.sampled_from(
        ['{"a', '"\\ud83d \\u0000"', "[" * 3000, "Message(role='user', content='\\x00\\ud83d')", "A(b='\\N')"]
    )
    | st.sampled_from(["0001-01-01T00:00:00+23:59", "2026-01-01T00:00:00Z", "How are you?"])
)
ROLES = st.sampled_from(["user", "assistant", "tool"])


def containers(inner):
    extras = dict.fromkeys(("id", "tool_calls", "retrieved_learnings", "created_at", "tool_call_id"), inner)
    messages = st.fixed_dictionaries({"role": ROLES, "content": inner}, optional=extras)
    objects = st.dictionaries(WORDS, inner, max_size=4) | messages
    return objects | st.lists(inner, max_size=3) | st.lists(messages, max_size=3) | objects.map(json.dumps)


VALUES = st.recursive(SCALARS, containers, max_leaves=10)
LAYOUTS = ("turn_array", "history_ids", "history_append", "message_event")


def layout(name, version=1, **more):
    return mapping(rule(turn_layout=name, messages_path="/input", history_unbranched=True, **more), version=version)


def with_transforms(question, answer, scope="current"):
    fields = {"input": {"path": "/input", "transform": question}, "output": {"path": "/output", "transform": answer}}
    fields["references"] = {"path": "/input", "fallback": "/output", "transform": "json"}
    fields["shadow"] = {"path": "/output/content", "transform": answer}
    source = {"x": {"when": [where("/input")], "correlations": [{"current_path": "/input", "related_path": "/output"}]}}
    return mapping(
        rule({name: field | {"scope": scope} for name, field in fields.items()}, related_sources=source), version=3
    )


MAPPINGS = [
    mapping(),
    mapping(
        rule(layout="nested", authority="root", when=[where("/input", "user", scope="root")]), unmatched="excluded"
    ),
    with_transforms("string", "json"),
    with_transforms("first_text_block", "text_blocks"),
    *(
        with_transforms("last_user_message", "last_agent_message", scope)
        for scope in ("current", "root", "trace", "related.x")
    ),
    *(layout(name, version, allow_user_only=True) for name in LAYOUTS for version in (1, 3)),
]


@st.composite
def wild_records(draw):
    """A few spans of one trace, with any value wherever a provider passes one through."""
    pool = st.sampled_from(draw(st.lists(VALUES, min_size=2, max_size=4)))
    records = []
    for id in "abc":
        metadata = {"message": draw(pool), "message_sequence": draw(st.integers(0, 3) | pool), "x": draw(pool)}
        record = span(id, trace="t", parent=draw(st.sampled_from([None, "a", "b", "lost"])), metadata=IDS | metadata)
        record |= {"input": draw(pool), "output": draw(pool), "error": draw(pool), "scores": {"s": draw(pool)}}
        record["span_attributes"] = {"name": draw(pool), "type": draw(st.sampled_from(["llm", "tool", "task", []]))}
        if draw(st.integers(0, 5)) == 5:
            record |= {"created": draw(pool), "metrics": {"start": draw(pool), "end": draw(pool)}}
            record["metadata"] |= {"user_id": draw(pool), "attributes": draw(pool)}
        records.append(record)
    return records


@settings(max_examples=150)
@given(wild_records())
def test_no_json_value_crashes_the_engine_and_preview_agrees_with_import(records):
    traces = traces_of(records)
    for compiled in (*MAPPINGS, proposed(records)[1]):
        outcomes, result = run(compiled, records), preview(compiled, records, traces, now=NOW)

        assert b"\\u0000" not in encode([outcome.turn for outcome in outcomes]).replace(b"\\\\", b"")
        assert encode(result)
        assert result["ready"] + result["held"] + result["excluded"] == len(records)
        for outcome, shown in zip(outcomes, result["records"], strict=True):
            assert (shown["disposition"], tuple(shown["errors"])) == (outcome.disposition, outcome.errors)
            assert {*shown["errors"], *shown["diagnostics"]} <= REASONS.keys()
            if made := outcome.turn:
                assert (shown["user"], shown["session"]) == (made.user_id, made.session_id)
                assert [each["content"][:99] for each in shown["messages"]] == [
                    each.content[:99] for each in made.messages
                ]
    assert encode([outline(records, traces), record_tree(records[0])])


def logged(name, exchanges):
    """One conversation as each layout's app would log it."""
    history, records, at = [], [], 0
    for number, (question, answer, pause) in enumerate(exchanges):
        at += pause
        new = [user(question, id=f"q{number}"), agent(answer, id=f"a{number}")]
        history += new
        fields = {"created": NOW - 1000 + at, "at": at + number / 1000}
        if name == "message_event":
            events = ({"message": each, "message_sequence": 2 * number + place} for place, each in enumerate(new))
            records += [turn(each["message"]["id"], metadata=each, **fields) for each in events]
        else:
            value = {"span": question, "turn_array": new}.get(name, list(history))
            records.append(turn(f"r{9 - number}", input=value, output=answer, **fields))
    return records


@pytest.mark.django_db
@pytest.mark.parametrize("name", ["span", *LAYOUTS])
def test_arrival_order_and_repeats_never_change_a_stored_conversation(name):
    compiled, numbers = layout(name), count()
    texts = st.sampled_from(["yes", "no"])

    @settings(max_examples=15)
    @given(st.lists(st.tuples(texts, texts, st.sampled_from([0, 60])), min_size=1, max_size=4), st.data())
    def check(exchanges, data):
        project = create_project(name=f"Project {next(numbers)}")
        records = logged(name, exchanges)
        arrivals = data.draw(st.permutations(records + data.draw(st.lists(st.sampled_from(records), max_size=3))))
        size, waiting = data.draw(st.integers(1, 3)), []

        for start in range(0, len(arrivals), size):
            page = list({record["id"]: record for record in waiting + arrivals[start : start + size]}.values())
            outcomes = run(compiled, page, final=False, earlier=lambda keys: earlier_messages(project.id, keys))
            admit(project.id, [outcome.turn for outcome in outcomes if outcome.turn], channel=1)
            waiting = [record for record, outcome in zip(page, outcomes, strict=True) if not outcome.turn]

        messages = Message.objects.filter(session__project=project).order_by(*Message.IN_ORDER)
        times = [NOW - 1000 + sum(pause for *_, pause in exchanges[: n + 1]) for n in range(len(exchanges))]
        assert list(messages.values_list("role", "content", "created_at")) == [
            (role, text, at)
            for exchange, at in zip(exchanges, times, strict=True)
            for role, text in zip(("User", "Agent"), exchange, strict=False)
        ]

    check()

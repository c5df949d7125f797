import json

import pytest

from apps.connections.providers.records import unreadable_record
from apps.conversations.turns import LearningUse
from tests.mappings.engine.helpers import NOW, agent, mapping, one, rule, run, state, stored, texts, turn, user, where

CALL = {"id": "c1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
BLOCKS = [
    {"type": "thinking", "thinking": "Hm."},
    {"type": "text", "text": "Refunded."},
    {"type": "text", "text": "Bye."},
]


def read(field, value, transform, version=3):
    """The field's text, or why there is none."""
    compiled = mapping(rule({field: {"path": f"/{field}", "transform": transform}}), version=version)
    outcome = one(compiled, turn(**{field: value}))
    return texts(outcome)[field == "output"] if outcome.turn else state(outcome)


def test_the_default_pointers_make_a_whole_turn():
    learnings = [{"kind": "profile", "learning_id": 7, "title": "Metric", "text": "Prefers metres."}]
    labels = {"agent_version": "v2", "environment": "web", "reflexio": {"retrieved_learnings": learnings}}

    made = one(mapping(evaluation_only=True), turn("a", metadata=labels, scores={"helpful": 1, "note": None})).turn

    assert (made.origin, made.user_id, made.session_id, made.trace_id) == ("a", "ana", "s1", "a")
    assert (made.agent_version, made.source, made.scores, made.evaluation_only) == ("v2", "web", {"helpful": 1}, True)
    assert [(each.role, each.content, each.created_at) for each in made.messages] == [
        ("User", "Hi there", NOW - 1000),
        ("Agent", "Hello to you", NOW - 1000),
    ]
    assert made.messages[1].learnings == (LearningUse("profile", "7", title="Metric", text="Prefers metres."),)


@pytest.mark.parametrize(
    ("change", "errors"),
    [
        ({"metadata": {"user_id": None, "session_id": " "}}, ("missing_user", "missing_session")),
        ({"metadata": {"user_id": 17}}, ("invalid_user",)),
        ({"metadata": {"session_id": "s" * 1001}}, ("session_too_long",)),
        ({"input": {"question": "Hi"}}, ("invalid_input",)),
        ({"output": None}, ("missing_output",)),
        ({"output": "x" * 100_001}, ("output_too_long",)),
        ({"created": None}, ("missing_timestamp",)),
        *[({"created": at}, ("invalid_timestamp",)) for at in ("2026-01-01T10:00:00", 0, -5, True, 1.8e12, 10**400)],
    ],
)
def test_a_record_without_a_needed_value_is_held(change, errors):
    assert state(one(mapping(), turn(**change), final=False)) == ("held", *errors)


def test_a_time_with_a_zone_is_converted():
    assert one(mapping(), turn(created="2026-03-01T23:30:00-08:00")).turn.created_at == 1772436600


@pytest.mark.parametrize("end", [1.5, True, "Success", "2026-01-01T10:00:00Z"])
def test_signs_of_completion(end):
    assert state(one(mapping(), turn(metrics={"end": end}))) == ("ready",)


@pytest.mark.parametrize("end", [None, 0, False, "running"])
def test_an_unfinished_record_waits_unless_nothing_more_can_come(end):
    record = turn(output=None, metrics={"end": end})

    assert state(one(mapping(), record, final=False)) == ("pending", "not_finished", "missing_output")
    assert state(one(mapping(), record, final=True)) == ("held", "not_finished", "missing_output")


def test_an_unmapped_completion_is_not_worth_waiting_for():
    assert state(one(mapping(rule({"completion": {}})), turn(), final=False)) == ("held", "missing_completion")


def test_labels_and_references_never_hold_a_record():
    labels = {"agent_version": {"a": 1}, "environment": "e" * 1001, "reflexio": {"retrieved_learnings": "none"}}

    made = one(mapping(), turn(metadata=labels)).turn

    assert (made.agent_version, made.source, made.messages[1].learnings) == ("", "", ())


def test_fallbacks_constants_and_conversions():
    fields = {
        "user": {"path": "/metadata/number", "transform": "string"},
        "input": {"path": "/input", "fallback": "/input/a~1b~0/1"},
        "source": {"path": "/metadata/session_id", "constant": "web"},
        "shadow": {"path": "/metadata/plain"},
    }
    record = turn(input={"a/b~": ["no", "yes"]}, metadata={"number": 17, "plain": "Hello."})

    made = one(mapping(rule(fields)), record).turn

    assert (made.user_id, made.source, made.messages[0].content, made.messages[1].shadow) == (
        "17",
        "web",
        "yes",
        "Hello.",
    )


def test_allow_user_only_waives_a_missing_reply_but_not_an_unreadable_one():
    compiled = mapping(rule(allow_user_only=True))

    assert texts(one(compiled, turn(output=None))) == ["Hi there"]
    assert state(one(compiled, turn(output={"a": 1}))) == ("held", "invalid_output")


def test_an_unreadable_row_is_held_even_where_the_unmatched_are_excluded():
    record = unreadable_record(reason="Cut short.", text="{")

    assert state(one(mapping(unmatched="excluded"), record, final=False)) == ("held", "unreadable_record")


def test_only_version_3_steps_into_json_that_was_logged_as_text():
    rules = rule({"input": {"path": "/input/q", "fallback": "/output"}})
    record = turn(input=json.dumps(json.dumps({"q": "48213 \x00 \ud83d"})))

    assert texts(one(mapping(rules, version=3), record))[0] == "48213 \ufffd \ufffd"
    assert texts(one(mapping(rules, version=2), record))[0] == "Hello to you"


@pytest.mark.parametrize("text", ["48213", '{"order": 1}', '"quoted"', "null"])
def test_a_message_that_looks_like_json_stays_text(text):
    assert read("input", text, "none") == text


@pytest.mark.parametrize(
    ("value", "transform", "expected"),
    [
        (BLOCKS, "text_blocks", "Refunded.\nBye."),
        (BLOCKS, "first_text_block", "Refunded."),
        ("Refunded.", "text_blocks", "Refunded."),
        (BLOCKS, "none", ("held", "invalid_output")),
        (BLOCKS, "string", ("held", "invalid_output")),
        (None, "string", ("held", "missing_output")),
        ([{"type": "tool_use", "name": "refund", "input": {}}], "text_blocks", ("held", "missing_output")),
        ([user("Hi"), agent("Hello")], "text_blocks", ("held", "invalid_output")),
        (BLOCKS * 34, "first_text_block", ("held", "invalid_output")),
        ([{"type": "text", "text": "x" * 50_000}] * 2, "text_blocks", ("held", "output_too_long")),
    ],
)
def test_content_that_is_not_a_string(value, transform, expected):
    assert read("output", value, transform, version=1) == expected


@pytest.mark.parametrize(("value", "expected"), [('"Done.\\nBye"', "Done.\nBye"), ("48213", "48213")])
def test_the_json_transform_unquotes_text(value, expected):
    assert read("output", value, "json") == expected


def test_a_short_text_beside_a_huge_image_maps():
    content = [{"type": "image_url", "image_url": {"url": "A" * 6_000_000}}, {"type": "text", "text": "Is it bent?"}]

    assert read("input", content, "text_blocks") == "Is it bent?"
    assert read("input", json.dumps([user(content)]), "last_user_message") == "Is it bent?"


@pytest.mark.parametrize(
    "value",
    [
        "Now",
        user("Now"),
        [user("Before"), agent("Yes"), user("Now"), {"role": "system", "content": "Be brief"}],
        [user("Now"), agent(None, tool_calls=[CALL]), user([{"type": "tool_result", "content": "ok"}])],
        [[{"type": "constructor", "kwargs": {"type": "human", "content": "Now"}}]],
        [{"type": "human", "data": {"type": "human", "content": "Now"}}],
        [["user", "Now"]],
        {"contents": [{"role": "user", "parts": [{"text": "Now"}]}]},
        [user([{"type": "input_text", "text": "Now"}])],
        [user('[{"type": "text", "text": "Now"}]')],
        "[HumanMessage(content='Now', additional_kwargs={}, id=None)]",
        "{'role': 'user', 'content': 'Now'}",
    ],
)
def test_the_last_user_message_in_any_dialect(value):
    assert read("input", value, "last_user_message") == "Now"


def test_printed_messages_keep_their_escapes_and_look_alike_text():
    text = "It's \"<Role.A: 'b'>\" (x=None)\\\n\tü東🚲\u200b"
    printed = f"ChatMessage(_role=<ChatRole.USER: 'user'>, _content=[TextContent(text={text!r})], _name=None)"

    assert read("input", [printed], "last_user_message") == text


def test_a_picture_without_words_does_not_borrow_the_previous_question():
    messages = [user("Before"), agent("Yes"), user([{"type": "image", "source": {}}])]

    assert read("input", messages, "last_user_message") == ("held", "missing_input")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"choices": [{"message": agent("Done")}]}, "Done"),
        ({"content": {"role": "model", "parts": [{"text": "Hm", "thought": True}, {"text": "Done"}]}}, "Done"),
        ([{"type": "reasoning"}, agent([{"type": "output_text", "text": "Done"}], type="message")], "Done"),
        (agent(None, refusal="I cannot."), "I cannot."),
        (agent(None, tool_calls=[CALL]), ("excluded", "tool_step")),
        (agent([{"type": "text", "text": "Wait"}, {"type": "tool_use", "name": "x"}]), ("excluded", "tool_step")),
        ([agent("Wait"), {"type": "function_call", "name": "x"}], ("excluded", "tool_step")),
        ([user("Before"), agent("Yes"), user("Now")], ("held", "missing_output")),
        (agent(None), ("held", "missing_output")),
        ('[{"role": "assistant", "content": "Cut sho', ("held", "invalid_output")),
        ("AIMessage(content='Cut sho...", ("held", "invalid_output")),
        ('{"safe": true}', ("held", "invalid_output")),
    ],
)
def test_the_last_agent_message_is_a_final_reply(value, expected):
    assert read("output", value, "last_agent_message") == expected


@pytest.mark.parametrize("step", [1, -1])
def test_turns_with_one_time_follow_their_exact_starts(step):
    records = [turn(f"r{n}", at=n / 100, input=f"q{n}", output=f"a{n}", created=int(NOW - 1000)) for n in range(9)]

    (messages,) = stored(run(mapping(), records[::step])).values()

    assert [each.content for each in messages] == [text for n in range(9) for text in (f"q{n}", f"a{n}")]


def test_a_blank_path_leaves_a_field_unmapped_whatever_its_fallback():
    assert state(one(mapping(rule({"user": {"fallback": "/id"}})), turn())) == ("held", "missing_user")


TRACEBACK = 'Traceback (most recent call last):\n  File "agent.py", line 7, in run\nValueError: no such order'


@pytest.mark.parametrize(
    ("error", "output"),
    [
        ("Request timed out", "Request timed out"),
        ("Request timed out", "Error: Request timed out"),
        (TRACEBACK, "no such order"),
        (TRACEBACK, "The run failed with no such order."),
        ("KeyError: 'total'\nTraceback (most recent call last):\n  File 'agent.py'", "Failed on 'total'"),
        ({"type": "Timeout", "message": "took over 30 s"}, "The call took over 30 s"),
        ("status 500", "openai.APIError: the server is overloaded"),
        (True, "Error code: 429"),
    ],
)
def test_a_failed_spans_error_text_is_never_the_reply(error, output):
    last_message = rule({"output": {"path": "/output", "transform": "last_agent_message"}})
    listed = rule(turn_layout="turn_array", messages_path="/output")
    failed, as_messages = turn(output=output, error=error), turn(output=[user("Hi"), agent(output)], error=error)

    assert state(one(mapping(), failed)) == ("held", "span_failed")
    assert state(one(mapping(last_message, version=3), as_messages)) == ("held", "span_failed")
    assert state(one(mapping(listed), as_messages)) == ("held", "missing_output")
    assert texts(one(mapping(rule(allow_user_only=True)), failed)) == ["Hi there"]
    assert texts(one(mapping(), turn(output=output)))[1] == output


def test_what_the_agent_said_despite_an_error_is_its_reply():
    assert (
        texts(one(mapping(), turn(output="Sorry, try again later.", error=TRACEBACK)))[1] == "Sorry, try again later."
    )


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"allow_user_only": True},
        {"when": [{"path": "/output/answer", "op": "exists"}]},
        {"turn_layout": "turn_array", "messages_path": "/output/messages"},
    ],
)
def test_a_turn_whose_text_the_provider_withheld_is_held_and_says_so(settings):
    withheld = turn(output=None, native={"withheld": ["output"]})

    assert state(one(mapping(rule(**settings), unmatched="excluded"), withheld)) == ("held", "payload_withheld")


def test_a_withheld_payload_holds_nothing_that_does_not_need_it():
    roots = mapping(
        rule({"input": {"path": "/metadata/asked"}}, when=[where("/is_root", "true")]), unmatched="excluded"
    )
    withheld = {"input": None, "native": {"withheld": ["input"]}}

    outcomes = run(roots, [turn("a", metadata={"asked": "Hi"}, **withheld), turn("b", parent="a", **withheld)])

    assert [state(outcome) for outcome in outcomes] == [("ready",), ("excluded", "no_matching_rule")]

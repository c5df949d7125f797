import pytest

from apps.conversations.turns import KnownMessage
from tests.mappings.engine.helpers import (
    NOW,
    agent,
    conversations,
    mapping,
    one,
    rule,
    run,
    state,
    stored,
    texts,
    turn,
    user,
)

SESSION = ("ana", "s1")
FIRST = [user("yes", id="1"), agent("Sure?", id="2")]
SECOND = [*FIRST, user("yes", id="3"), agent("Done.", id="4")]
HISTORIES = pytest.mark.parametrize("layout", ["history_ids", "history_append"])


def listing(layout, *, version=1, fields=None, **settings):
    settings = {"turn_layout": layout, "messages_path": "/input", "history_unbranched": True} | settings
    return mapping(rule(fields, **settings), version=version)


def event(sequence, role="user", *, id=None, text=None, **fields):
    message = {"role": role, "content": text or f"m{sequence}"}
    return turn(id or f"e{sequence}", metadata={"message_sequence": sequence, "message": message}, **fields)


def store_of(*runs):
    """What `earlier` gives after these outcomes were admitted."""
    known = {}
    for made in (outcome.turn for outcomes in runs for outcome in outcomes if outcome.turn):
        for each in made.messages:
            known.setdefault(each.key, KnownMessage(each.key, each.role, each.content, each.position, made.origin))
    return lambda sessions: {SESSION: list(known.values())}


def said(outcomes):
    return [text for _, text in conversations(outcomes)[SESSION]]


def test_a_turn_array_keeps_its_messages_own_dates_calls_and_learnings():
    call = {"name": "find", "arguments": {"order": 1}, "result": "", "error": "Timed out"}
    learnings = [{"kind": "profile", "learning_id": "7"}]
    messages = [
        {"role": "system", "content": "Be brief"},
        user([{"type": "text", "text": "Hi"}]),
        user(48213),
        agent("Sorry", created_at="2027-01-01T00:00:00Z", tool_calls=[call], retrieved_learnings=learnings),
    ]

    outcome = one(listing("turn_array"), turn(input=messages))

    reply = outcome.turn.messages[-1]
    assert texts(outcome) == ["Hi", "48213", "Sorry"]
    assert [each.created_at for each in outcome.turn.messages] == [NOW - 1000, NOW - 1000, 1798761600]
    assert reply.tool_calls == ({"name": "find", "arguments": '{"order":1}', "result": "", "error": "Timed out"},)
    assert [use.learning_id for use in reply.learnings] == ["7"]


@pytest.mark.parametrize(
    ("messages", "error"),
    [
        (None, "missing_messages"),
        ([{"role": "system", "content": "Be brief"}], "missing_messages"),
        ("Hi", "invalid_messages"),
        (["Hi"], "invalid_messages"),
        ([user("Hi")], "missing_output"),
        ([agent("Hi")], "missing_input"),
        ([user("Hi"), {"role": "narrator", "content": "Later"}], "unknown_role"),
        ([user("Hi"), agent("x" * 100_001)], "message_too_long"),
        ([user("Hi")] * 20_001, "too_many_messages"),
    ],
)
def test_a_list_that_is_no_turn_is_held(messages, error):
    assert state(one(listing("turn_array"), turn(input=messages))) == ("held", error)


@pytest.mark.parametrize("message", [user("Hi"), agent("Hi")])
def test_allow_user_only_lets_one_side_speak_alone(message):
    assert texts(one(listing("turn_array", allow_user_only=True), turn(input=[message]))) == ["Hi"]


def test_roles_and_content_can_be_anywhere():
    compiled = listing(
        "turn_array", message_role_path="/by/kind", message_content_path="/body", role_map={"c": "User", "b": "Agent"}
    )
    messages = [{"by": {"kind": "c"}, "body": "Hi"}, {"by": {"kind": "b"}, "body": "Hello"}]

    assert conversations(run(compiled, [turn(input=messages)])) == {SESSION: [("User", "Hi"), ("Agent", "Hello")]}


@HISTORIES
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("gap", [0, 60])
def test_a_repeated_history_gives_each_message_once_and_keeps_the_second_yes(layout, step, gap):
    records = [turn("z", input=FIRST), turn("a", input=SECOND, at=gap)]

    messages = stored(run(listing(layout), records[::step]))[SESSION]

    assert [each.content for each in messages] == ["yes", "Sure?", "yes", "Done."]
    assert [each.created_at - (NOW - 1000) for each in messages] == [0, 0, gap, gap]


@HISTORIES
def test_an_edited_history_is_held_but_a_record_may_correct_itself(layout):
    compiled, edited = listing(layout), [FIRST[0], agent("Other", id="2")]
    earlier = store_of(run(compiled, [turn("a", input=FIRST)]))

    assert state(one(compiled, turn("b", input=edited), earlier=earlier)) == ("held", "history_edited")
    assert state(run(compiled, [turn("a", input=FIRST), turn("b", input=edited)])[1]) == ("held", "history_edited")
    assert texts(one(compiled, turn("a", input=edited), earlier=earlier)) == ["yes", "Other"]


@HISTORIES
def test_branches_have_their_own_histories(layout):
    compiled = listing(layout, history_branch_path="/branch")
    records = [turn("a", input=FIRST, branch="x"), turn("b", input=[FIRST[0], agent("Other", id="2")], branch=2, at=1)]

    assert said(run(compiled, records)) == ["yes", "Sure?", "yes", "Other"]
    assert state(one(compiled, turn(input=FIRST))) == ("held", "missing_branch")


def test_message_ids_allow_a_window_and_must_be_there():
    compiled = listing("history_ids")

    assert len(said(run(compiled, [turn("a", input=FIRST), turn("b", input=SECOND[1:], at=1)]))) == 4
    assert state(one(compiled, turn(input=[user("Hi"), FIRST[1]]))) == ("held", "missing_message_id")
    assert state(one(compiled, turn(input=[user("Hi", id="2"), FIRST[1]]))) == ("held", "duplicate_message_id")


@HISTORIES
def test_tool_steps_are_no_messages_and_the_records_references_go_to_its_last_reply(layout):
    steps = [
        agent([{"type": "text", "text": "One moment"}, {"type": "tool_use", "id": "t", "name": "find", "input": {}}]),
        user([{"type": "tool_result", "tool_use_id": "t", "content": "Gone", "is_error": True}]),
    ]
    references = {"reflexio": {"retrieved_learnings": [{"kind": "profile", "learning_id": "7"}]}}

    outcome = one(listing(layout), turn(input=[*SECOND[:3], *steps, SECOND[3]], metadata=references))

    assert texts(outcome) == ["yes", "Sure?", "yes", "Done."]
    assert [len(each.learnings) for each in outcome.turn.messages] == [0, 0, 0, 1]
    assert outcome.turn.messages[3].tool_calls == ({"name": "find", "arguments": "{}", "result": "", "error": "Gone"},)


def test_version_3_ends_a_history_with_the_reply_in_the_output():
    records = [turn("a", input=FIRST[:1], output="Sure?"), turn("b", input=SECOND[:3], output="Done.", at=1)]

    assert said(run(listing("history_append", version=3), records)) == ["yes", "Sure?", "yes", "Done."]


def test_a_session_of_2000_turns_in_one_history():
    messages = [message for n in range(2000) for message in (user(f"q{n}"), agent(f"a{n}"))]

    assert said(run(listing("history_append"), [turn(input=messages)])) == [each["content"] for each in messages]


def test_stored_messages_are_fetched_once_and_only_for_layouts_that_need_them():
    asked = []

    def earlier(sessions):
        asked.append(set(sessions))
        return {}

    run(listing("turn_array"), [turn(input=FIRST)], earlier=earlier)
    run(listing("history_ids"), [turn(id, input=FIRST, metadata={"session_id": id}) for id in "ab"], earlier=earlier)

    assert asked == [{("ana", "a"), ("ana", "b")}]


@pytest.mark.parametrize("first", [0, 1])
def test_events_follow_their_sequence_whatever_their_times_and_tool_events_leave_no_gap(first):
    roles = ["user", "assistant", "tool", "assistant"]
    records = [event(first + n, role, at=-n, text=role + str(n)) for n, role in enumerate(roles)]

    outcomes = run(listing("message_event"), records[::-1], final=False)

    assert said(outcomes) == ["user0", "assistant1", "assistant3"]
    assert state(outcomes[1]) == ("excluded", "internal_message")


def test_a_gap_waits_until_it_settles_or_is_filled():
    compiled = listing("message_event", event_settle_seconds=20)
    options = {"earlier": store_of(run(compiled, [event(0)])), "final": False, "first_seen": {"e3": NOW - 5}}

    waiting = one(compiled, event(3), **options)

    assert (state(waiting), waiting.retry_at) == (("pending", "sequence_gap"), NOW + 15)
    assert state(one(compiled, event(3), now=NOW + 15, **options)) == ("ready",)
    assert said(run(compiled, [event(3), event(1), event(2)], **options)) == ["m1", "m2", "m3"]
    assert said(run(compiled, [event(3), event(2)], now=NOW + 15, **options)) == ["m2", "m3"]
    assert state(one(compiled, event(3), final=True)) == ("ready",)


def test_a_late_event_is_held_until_it_may_be_appended_and_then_stays_there():
    compiled = listing("message_event")
    before = run(compiled, [event(0), event(2)])

    appended = run(compiled, [event(1)], earlier=store_of(before), append_late=True)
    after = run(compiled, [event(3), event(1)], earlier=store_of(before, appended))

    assert state(one(compiled, event(1), earlier=store_of(before))) == ("held", "late_message")
    assert said(before + after) == ["m0", "m2", "m1", "m3"]


def test_an_event_sent_twice_is_one_message_and_must_agree():
    outcomes = run(listing("message_event"), [event(0), event(0, id="again"), event(0, id="other", text="No")])

    assert said(outcomes) == ["m0"]
    assert list(map(state, outcomes)) == [("ready",), ("ready",), ("held", "history_edited")]


@pytest.mark.parametrize("sequence", [-1, 1.5, "two", True, 2**60])
def test_a_sequence_is_a_whole_number(sequence):
    assert state(one(listing("message_event"), event(sequence))) == ("held", "invalid_sequence")

"""Made-up traffic in shapes that no recording has."""

import pytest

from tests.mappings.engine.helpers import IDS, agent, conversations, proposed, run, span, state, turn, user

PEOPLE = {"k1": "p01", "k2": "p02", "k3": "p03", "k4": "p01", "k5": "p04"}
EXPECTED = {
    (person, f"{chat}00"): [
        message
        for n in range(3)
        for message in (("User", f"Question {n} in {chat}?"), ("Agent", f"Here is answer {n} in {chat}."))
    ]
    for chat, person in PEOPLE.items()
}


class Exchange:
    def __init__(self, number, person, chat, said, place):
        self.id, self.at, self.person, self.chat = f"t{number}", number * 10, person, chat
        self.ids = {"user_id": person, "session_id": chat}
        self.history = [(user if role == "User" else agent)(text) for role, text in said[:place]]
        self.question, self.answer = said[place][1], said[place + 1][1]

    def root(self, **fields):
        return span(self.id, at=self.at, **{"metadata": self.ids} | fields)

    def call(self, system="You help.", *, step=1, question=None, answer=None, **fields):
        messages = [user(question)] if question else [*self.history, user(self.question)]
        texts = {"input": [{"role": "system", "content": system}, *messages], "output": agent(answer or self.answer)}
        return span(
            f"{self.id}.{step}", at=self.at + step, **{"parent": self.id, "name": "llm", "type": "llm"} | texts | fields
        )


def traffic(spans_of):
    places = [(*key, said, place) for place in (0, 2, 4) for key, said in EXPECTED.items()]
    return [record for number, place in enumerate(places) for record in spans_of(Exchange(number, *place))]


def mapped(records):
    outcomes = run(proposed(records)[1], records)
    assert not [outcome.errors for outcome in outcomes if outcome.disposition == "held"]
    return conversations(outcomes)


def fields_of(proposal):
    return proposal.definition["rules"][0]["fields"]


SHAPES = {
    "keys and ids in no known language": lambda each: [
        each.root(
            input={"frage": each.question, "stil": "kurz"},
            output={"antwort": each.answer},
            metadata={"a": each.person, "b": each.chat, "c": each.id + "99", "d": "eu-1"},
        ),
        each.call(),
    ],
    "ids among the arguments": lambda each: [
        each.root(
            input={"text": each.question, "customer": {"id": each.person}, "chatId": each.chat},
            output=each.answer,
            metadata={},
        )
    ],
    "a session id that changes with every turn, beside the real one": lambda each: [
        each.root(metadata={"user_id": each.person, "session_id": each.id, "k": each.chat}),
        each.call(),
    ],
    "decoys named after the user": lambda each: [
        each.root(
            input=each.question,
            output=each.answer,
            metadata={
                "user_agent": "Firefox/1",
                "user_tier": "gold",
                "account_id": "a1",
                "userId": each.person,
                "thread": each.chat,
            },
        )
    ],
    "two spellings of an id": lambda each: [
        each.root(
            input=each.question,
            output=each.answer,
            metadata={"session_id": each.chat, "user_id" if each.at % 30 else "userId": each.person},
        )
    ],
    "a question on the root, wrapped in a template beneath": lambda each: [
        each.root(input={"query": each.question}),
        each.call(question=f"Context: a page about bikes.\n\nAnswer this: {each.question}"),
    ],
    "a question on the root and a reply beneath": lambda each: [
        each.root(input=each.question),
        span(f"{each.id}.1", parent=each.id, at=each.at, name="respond", output={"reply": each.answer}),
    ],
    "a classifier and a checker that look like the real call": lambda each: [
        each.root(),
        each.call("Classify.", step=1, question=each.question, answer="support"),
        each.call(step=2),
        each.call("Review.", step=3, question=each.answer, answer="That looks fine to me."),
    ],
    "side calls in traces of their own": lambda each: [
        each.call(parent=None, metadata=each.ids | {"tools": []}),
        each.call("Name it.", step=2, parent=None, metadata=each.ids, question=each.question, answer="A short title"),
    ],
    "a summariser and a guardrail in traces of their own": lambda each: [
        each.root(input=each.question, output=each.answer),
        span(
            f"{each.id}s", name="memory", input=f"Agent: {each.answer}", output=f"Noted {each.id}.", metadata=each.ids
        ),
        span(f"{each.id}g", name="guardrail", input=each.question, output=f"{each.id} is safe.", metadata=each.ids),
    ],
    "a system prompt in two versions, beside a guardrail": lambda each: [
        each.root(),
        each.call("Is it safe?", question=each.question, answer="safe"),
        each.call("You help." if each.at < 80 else "You help kindly.", step=2),
    ],
    "a pipeline whose steps all take and give text": lambda each: [
        each.root(),
        span(f"{each.id}.1", parent=each.id, at=each.at + 1, name="rewrite", input=each.question, output="bike query"),
        span(f"{each.id}.2", parent=each.id, at=each.at + 2, name="answer", input=each.question, output=each.answer),
    ],
    "health checks under the same name": lambda each: [
        each.root(input={"message": each.question}, output={"text": each.answer}, name="HTTP"),
        span(f"{each.id}h", name="HTTP", output={"status": "all is well"}),
    ],
    "roots named after their question": lambda each: [
        each.root(name=each.question + each.chat[::-1], input=each.question, output=each.answer),
        each.call(),
    ],
    "a reply in blocks": lambda each: [
        each.root(
            input=each.question, output=[{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": each.answer}]
        )
    ],
    "a string on the first turn and a list on later ones": lambda each: [
        each.root(input=[*each.history, user(each.question)] if each.history else each.question, output=each.answer)
    ],
    "one numbered message a span": lambda each: [
        span(f"{each.id}.{n}", metadata=each.ids | {"message": message, "message_sequence": len(each.history) + n})
        for n, message in enumerate([user(each.question), agent(each.answer)])
    ],
    "one numbered message a span, in another dialect": lambda each: [
        span(f"{each.id}.{n}", metadata=each.ids, input={"seq": len(each.history) + n, "event": message})
        for n, message in enumerate([{"type": "human", "text": each.question}, {"type": "ai", "text": each.answer}])
    ],
    "one record for a whole conversation": lambda each: [
        each.root(input=[*each.history, user(each.question), agent(each.answer)])
    ][: len(each.history) == 4],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_conversations_are_found_in(shape):
    assert mapped(traffic(SHAPES[shape])) == EXPECTED


def test_default_traffic_gets_version_1_with_its_labels_and_references():
    learnings = {"retrieved_learnings": [{"kind": "profile", "learning_id": "7"}]}
    labels = {
        "agent_version": "v1",
        "environment": "web",
        "reflexio": learnings,
        "sdk_version": "3",
        "shadow_output": "Hi you",
    }

    proposal, compiled = proposed(traffic(lambda each: [turn(each.id, metadata=each.ids | labels)]))

    made = run(compiled, [turn(metadata=labels)])[0].turn
    reply = made.messages[1]
    assert compiled.definition["version"] == 1
    assert (made.agent_version, made.source, reply.learnings[0].learning_id, reply.shadow) == (
        "v1",
        "web",
        "7",
        "Hi you",
    )
    assert proposal.warnings == []
    assert set(proposal.rule_evidence) == {"turn", *(f"turn.{field}" for field in fields_of(proposal))}
    assert len(proposal.example_ids) == 5


def test_labels_that_the_sample_lacks_are_not_guessed_but_are_read_when_they_come():
    decoys = {"sdk_version": "3", "model": "m-1", "sources": [{"id": "d1", "type": "page"}]}
    learnings = {"retrieved_learnings": [{"kind": "profile", "learning_id": "7"}]}
    records = [
        turn(metadata=decoys),
        turn("b", metadata={"agent_version": 2, "environment": "web", "reflexio": learnings}),
    ]

    made = [outcome.turn for outcome in run(proposed(records[:1])[1], records)]

    assert [(one.agent_version, one.source, len(one.messages[1].learnings)) for one in made] == [
        ("", "", 0),
        ("2", "web", 1),
    ]


def test_the_standard_keys_win_over_commoner_ones():
    def spans_of(each):
        known = {"user_id": each.person, "agent_version": "v2"} if each.chat == "k100" else {}
        labels = {"session_id": each.chat, "account_id": each.person + "a", "release": "r1"}
        return [each.root(input=each.question, output=each.answer, metadata=labels | known)]

    records = traffic(spans_of)
    made = [outcome.turn for outcome in run(proposed(records)[1], records)]

    assert [(one.user_id, one.agent_version) for one in made[:2]] == [("p01", "v2"), ("k200", "r1")]


def test_neither_a_tools_argument_nor_an_address_is_the_user():
    def spans_of(each):
        ids = {"session_id": each.chat, "ip": f"10.0.0.{each.person[-1]}"}
        lookup = span(f"{each.id}.1", parent=each.id, type="tool", input={"user_id": each.person})
        return [each.root(input=each.question, output=each.answer, metadata=ids), lookup]

    assert set(mapped(traffic(spans_of))) == {(chat, chat) for _, chat in EXPECTED}


@pytest.mark.parametrize(
    "questions",
    [["hi"] * 4, ["<b>Hi</b>"] * 4, ["{{name}} stays"], ['{"a": 1} fails. Why?'], ['"Dune"', "Who wrote it?", "When?"]],
)
@pytest.mark.parametrize("reply", ["Hello", "Hello to you"])
def test_odd_questions_are_kept_as_they_were_typed(questions, reply):
    records = [turn(str(n), at=n, input=question, output=reply) for n, question in enumerate(questions)]

    assert mapped(records)["ana", "s1"][::2] == [("User", question) for question in questions]


def test_two_agents_that_get_the_same_questions_both_keep_their_turns():
    def spans_of(each):
        each.question, each.history = (
            f"Question {len(each.history)}?",
            [user(f"Question {n}?") if one["role"] == "user" else one for n, one in enumerate(each.history)],
        )
        asked = each.question if each.chat < "k3" else [*each.history, user(each.question)]
        return [each.root(name="support" if each.chat < "k3" else "sales", input=asked, output=each.answer)]

    assert [len(said) for said in mapped(traffic(spans_of)).values()] == [6] * 5


def test_a_later_rename_or_a_later_guardrail_is_held_and_not_lost_or_imported():
    later = Exchange(99, "p01", "k100", EXPECTED["p01", "k100"], 2)
    _, by_type = proposed(traffic(lambda each: [each.root(), each.call()]))
    guarded = [later.root(), later.call("Safe?", question=later.question, answer="yes"), later.call(step=2)]
    renamed = [later.root(), later.call(type="task")]

    assert [state(outcome) for outcome in run(by_type, guarded)[1:]] == [("held", "rival_replies")] * 2
    assert [state(outcome)[1] for outcome in run(by_type, renamed)] == ["no_matching_rule", "unmatched_turn"]


def test_the_same_question_twice_in_one_trace_is_two_turns_when_the_history_grows():
    again = [user("yes"), agent("Both items?"), user("yes")]
    calls = [
        span("b", parent="a", at=1, type="llm", input=again[:1], output=again[1]),
        span("c", parent="a", at=2, type="llm", input=again, output=agent("Refunded now.")),
    ]

    assert len(mapped([span(metadata=IDS), *calls])["ana", "s1"]) == 4


def test_numeric_ids_are_converted():
    assert list(mapped([turn(metadata={"user_id": 7, "session_id": 8})])) == [("7", "8")]


def test_without_ids_the_trace_and_the_session_stand_in_and_the_proposal_says_so():
    records = traffic(lambda each: [each.root(input=each.question, output=each.answer, metadata={"request": each.id})])

    assert sorted(mapped(records)) == sorted((record["id"], record["id"]) for record in records)
    assert [warning[:13] for warning in proposed(records)[0].warnings] == ["No session id", "No user id wa"]


def test_anonymous_users_get_their_session_but_a_rare_gap_is_held():
    def lacking(is_anonymous):
        def spans_of(each):
            ids = {"session_id": each.chat} if is_anonymous(each) else each.ids
            return [each.root(input=each.question, output=each.answer, metadata=ids)]

        return traffic(spans_of)

    rare = lacking(lambda each: each.id == "t3")
    proposal, compiled = proposed(rare)

    assert ("k100", "k100") in mapped(lacking(lambda each: each.person == "p01"))
    assert state(run(compiled, rare)[3]) == ("held", "missing_user")
    assert proposal.warnings == ["1 of 15 sampled turns has no user id and will be held."]


def test_later_turns_that_are_broken_unfinished_or_renamed_are_not_excluded():
    _, compiled = proposed(traffic(lambda each: [each.root(input=each.question, output=each.answer), each.call()]))
    later = [turn("a", output=None, error="Boom"), turn("b", output=None, metrics={}), turn("c", name="renamed")]

    assert [outcome.disposition for outcome in run(compiled, later, final=False)] == ["held", "pending", "ready"]


@pytest.mark.parametrize(
    "failure",
    [
        {"output": "Error: the model is overloaded", "error": "the model is overloaded"},
        {"output": {"error": {"message": "The model is overloaded."}}},
        {"output": {"error_message": "The model is overloaded."}},
    ],
)
def test_error_texts_in_the_sample_are_not_taken_for_replies(failure):
    def spans_of(each):
        result = failure if each.id in ("t2", "t4", "t7") else {"output": {"answer": each.answer}}
        return [each.root(input=each.question, **result)]

    records = traffic(spans_of)
    proposal, compiled = proposed(records)

    assert [rule["fields"]["output"]["path"] for rule in proposal.definition["rules"]] == ["/output/answer"]
    assert [outcome.disposition for outcome in run(compiled, records)].count("held") == 3


def test_a_sample_whose_texts_were_all_withheld_says_so():
    records = [turn(id, input=None, output=None, native={"withheld": ["input", "output"]}) for id in "abc"]

    assert {state(outcome) for outcome in run(proposed(records)[1], records)} == {("held", "payload_withheld")}


def test_a_broken_turn_in_the_sample_does_not_bend_the_rule():
    def spans_of(each):
        return [each.root(input=each.question, output=None if each.id == "t4" else each.answer), each.call()]

    records = traffic(spans_of)
    proposal, compiled = proposed(records)

    assert [rule["when"] for rule in proposal.definition["rules"]] == [
        [{"path": "/is_root", "op": "eq", "values": ["true"]}]
    ]
    assert [outcome.errors for outcome in run(compiled, records) if outcome.disposition == "held"] == [
        ("missing_output",)
    ]


def test_a_chat_log_beside_traces_gets_a_rule_of_its_own():
    chats = [
        span(id, metadata=IDS, at=at, native={"format": "chat"}, messages=messages)
        for at, (id, messages) in enumerate(
            {"a": [agent("Welcome")], "b": [user("Hi"), agent("Hello")], "c": [user("Bye")]}.items()
        )
    ]
    traces = traffic(lambda each: [each.root(input=each.question, output=each.answer)])

    assert mapped(chats + traces) == EXPECTED | {
        ("ana", "s1"): [("Agent", "Welcome"), ("User", "Hi"), ("Agent", "Hello"), ("User", "Bye")]
    }


def test_traces_without_text_are_held_with_advice():
    records = traffic(lambda each: [each.root(), span(f"{each.id}.1", parent=each.id, type="llm")])

    proposal, compiled = proposed(records)

    assert "log message content" in proposal.warnings[0]
    assert fields_of(proposal)["input"] == fields_of(proposal)["output"] == {}
    assert list(map(state, run(compiled, records[:2]))) == [
        ("held", "missing_input", "missing_output"),
        ("excluded", "no_matching_rule"),
    ]


def test_an_empty_sample_gives_a_valid_blank_mapping():
    assert proposed([])[0].example_ids == []


def test_the_order_of_the_sample_does_not_matter():
    records = traffic(SHAPES["a classifier and a checker that look like the real call"])

    assert proposed(records)[0] == proposed(records[::-1])[0]

from hypothesis import given
from hypothesis import strategies as st

from apps.conversations.admission import Admitted, admit, earlier_messages, retract
from apps.conversations.holds import await_incomplete, mark_incomplete, release_sessions
from apps.conversations.models import Hold, Learning, Message, Score, Session, SessionLearning
from apps.conversations.turns import LearningUse, NewMessage, NewTurn
from apps.core.hashing import hash64


def turn(origin, at, *texts, session="s", thread=None, learnings=(), **fields):
    """With a `thread`, the texts are a whole history and messages are identified by position in it."""
    messages = [
        NewMessage(
            key=hash64(f"{thread or origin}/{number}"),
            role="Agent" if number % 2 else "User",
            content=text,
            created_at=at,
            position=(at, hash64(thread or origin), number),
            learnings=tuple(learnings) if number == len(texts) - 1 else (),
        )
        for number, text in enumerate(texts)
    ]
    return NewTurn(origin=origin, user_id="u", session_id=session, created_at=at, messages=messages, **fields)


def transcript(project, session="s"):
    messages = Message.objects.filter(session__project=project, session__session_id=session)
    return list(messages.order_by(*Message.IN_ORDER).values_list("content", "created_at"))


def test_a_late_turn_takes_its_place_and_dates_the_session(project):
    admit(project.pk, [turn("b", 200, "q2", "a2", source="app", agent_version="2")])
    admit(project.pk, [turn("a", 100, "q1", "a1", source="web", agent_version="1")])

    session = Session.objects.get()
    assert transcript(project) == [("q1", 100), ("a1", 100), ("q2", 200), ("a2", 200)]
    assert (session.started_at, session.source, session.agent_version) == (100, "web", "2")
    assert (session.message_count, session.user_turns) == (4, 2)


def test_a_repeat_changes_nothing_even_through_another_channel(project):
    admit(project.pk, [turn("a", 100, "q", "a")], channel=1)
    revision = Session.objects.get().revision

    assert admit(project.pk, [turn("a", 100, "q", "a")], channel=1) == [Admitted(0, known=True)]
    assert admit(project.pk, [turn("a", 100, "q", "other", session="t")], channel=2) == [Admitted(0, known=True)]
    assert Session.objects.get().revision == revision


def test_an_updated_turn_replaces_its_messages_and_learnings(project):
    admit(project.pk, [turn("a", 100, "q", "draft", learnings=[LearningUse("profile", "old")])], channel=1)
    before = Session.objects.get()

    admit(project.pk, [turn("a", 100, "q", "final", learnings=[LearningUse("profile", "new")])], channel=1)

    after = Session.objects.get()
    assert transcript(project) == [("q", 100), ("final", 100)]
    assert (after.pk, after.message_count) == (before.pk, 2)
    assert after.revision > before.revision
    assert SessionLearning.objects.get().learning.learning_id == "new"


def test_a_turn_that_moves_leaves_no_empty_session(project):
    admit(project.pk, [turn("a", 100, "q", "a")], channel=1)
    admit(project.pk, [turn("a", 100, "q", "a", session="t")], channel=2, overwrite=True)

    assert Session.objects.get().session_id == "t"


def test_a_late_score_does_not_outdate_the_verdict(project):
    admit(project.pk, [turn("a", 100, "q", "a")], channel=1)
    revision = Session.objects.get().revision

    admit(project.pk, [turn("a", 100, "q", "a", scores={"helpful": 1})], channel=1)

    assert Score.objects.get().value == 1
    assert Session.objects.get().revision == revision


def test_a_title_in_a_trace_fills_a_gap_and_replaces_nothing(project):
    for number, title in enumerate(["", "First", "Second"]):
        admit(project.pk, [turn(str(number), 100, "q", "a", learnings=[LearningUse("profile", "1", title=title)])])

    assert Learning.objects.get().title == "First"
    assert SessionLearning.objects.count() == 1


def test_a_limit_takes_whole_turns_and_stops_at_the_first_that_does_not_fit(project):
    turns = [turn("a", 3, "q", "a"), turn("b", 2, "q", "a", session="t"), turn("c", 1, "q")]

    assert admit(project.pk, turns, limit=3) == [Admitted(2), Admitted(2, refused=True), Admitted(1, refused=True)]
    assert Session.objects.get().message_count == 2


@given(st.lists(st.integers(1, 4), max_size=4).flatmap(lambda more: st.permutations([1, 2, 3, 4, *more])))
def test_a_repeated_history_is_dated_by_the_first_turn_that_has_each_message(project, order):
    Session.objects.all().delete()
    texts = ["yes", "a1", "yes", "a2", "yes", "a3", "yes", "a4"]

    added = sum(admit(project.pk, [turn(f"r{n}", n * 10, *texts[: 2 * n], thread="b")])[0].added for n in order)

    assert transcript(project) == [(text, 10 * (number // 2 + 1)) for number, text in enumerate(texts)]
    assert added == Session.objects.get().message_count == 8
    assert [known.origin for known in earlier_messages(project.pk, [("u", "s")])["u", "s"]][::2] == [
        "r1",
        "r2",
        "r3",
        "r4",
    ]


def test_retracting_a_turn_names_the_histories_that_repeat_it(project):
    later = turn("b", 20, "q1", "a1", "q2", "a2", thread="x", trace_id="trace-b")
    admit(project.pk, [turn("a", 10, "q1", "a1", thread="x"), later], channel=1)

    assert retract(project.pk, ["a"], channel=1) == ["trace-b"]
    admit(project.pk, [later], channel=1)

    assert transcript(project) == [("q1", 20), ("a1", 20), ("q2", 20), ("a2", 20)]


def test_releasing_leaves_a_cut_short_session_held(project):
    admit(project.pk, [turn("a", 1, "q", "a"), turn("b", 1, "q", "a", session="t")], channel=1, awaited=True)
    mark_incomplete(project.pk, [("u", "t")], channel=1)

    release_sessions(project.pk, channel=1)
    assert dict(Session.objects.values_list("session_id", "hold")) == {"s": Hold.NONE, "t": Hold.INCOMPLETE}

    await_incomplete(project.pk, channel=1)
    release_sessions(project.pk, channel=1)
    assert not Session.objects.exclude(hold=Hold.NONE).exists()

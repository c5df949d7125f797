import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.conversations.admission import admit, retract
from apps.conversations.models import Session
from apps.core.background import Lane, run_due_work
from apps.core.times import DAY, day_of
from apps.evaluation.outcomes.reported import report_outcomes
from apps.evaluation.sessions.listing import SessionList
from apps.projects.services import create_project
from apps.search import finding, index
from apps.search.indexing import due_indexers, index_changes
from apps.search.models import Change, Entry
from apps.search.terms import index_terms, query_terms
from tests.evaluation.data import CHANNEL, MONDAY, store, turn

TEXTS = {
    "chinese": "我想申请退款，订单号是A123",
    "japanese": "注文をキャンセルしたいです",
    "korean": "환불을 받고 싶어요",
    "thai": "ฉันต้องการคืนเงิน",
    "arabic": "أَيْنَ الطلبُ رقم ٤٥٦؟",
    "hindi": "मुझे रिफंड चाहिए",
    "russian": "Где мой ЗАКАЗ?",
    "accents": "Crème brûlée, Straße, Łódź, İSTANBUL",
    "ids": "Order FW-22565 for ana@shop.example, see x.example/cart_id/77",
    "apart": "FW 22565 and 225650",
    "syntax": """He said "NEAR(one two)" OR it's 50% off & $5 * \\ 👍🏽 in C++""",
}
FINDS = {
    "退款": "chinese",
    "款": "chinese",
    "申请退款": "chinese",
    "a123": "chinese",
    "退单": "",
    "ｷｬﾝｾﾙ": "japanese",
    "환불": "korean",
    "คืนเงิน": "thai",
    "اين طلب": "arabic",
    "456": "arabic",
    "रिफंड": "hindi",
    "रफ": "",
    "заказ": "russian",
    "CREME brul strasse lodz istanbul": "accents",
    "fw-22565": "ids",
    "22565": "apart ids",
    "2256": "",
    "ana@shop.example": "ids",
    "cart_id/77": "ids",
    '"near(one': "syntax",
    "it's OR": "syntax",
    "50%": "syntax",
    "%": "syntax",
    "$5": "syntax",
    "c++": "syntax",
    "👍": "syntax",
    "order OR заказ": "",
    "cr_me": "",
    "'\"*\\:&|!(": "",
    "korean": "korean",
}


def found(project, query, **filters):
    positions = SessionList(project, {"q": query, **filters}).positions(10_000)
    names = dict(Session.objects.values_list("pk", "session_id"))
    return [names[position.pk] for position in positions]


def catch_up():
    while due := due_indexers():
        index_changes(*due)


def in_index(project, word, at=MONDAY):
    return index.look_up(project.pk, [day_of(at)], query_terms(word), limit=10)


@pytest.mark.parametrize("indexed", [False, True])
def test_any_script_is_found_and_no_character_is_syntax(project, indexed):
    store(project, *(turn(name, question=text, answer="Yes.") for name, text in TEXTS.items()))
    store(create_project(name="Other"), turn("theirs", question=" ".join(TEXTS.values())))
    if indexed:
        run_due_work(Lane.LOCAL)
    assert Change.objects.exists() != indexed

    assert {query: " ".join(sorted(found(project, query))) for query in FINDS} == FINDS


def test_words_may_be_anywhere_in_the_session_its_tools_or_its_ids(project):
    call = {"name": "look_up", "arguments": '{"sku": "K9"}', "result": "", "error": "Timed out"}
    first = turn("eu/chat #4?x=50%", question="alpha", user="shop/ana maria", trace_id="7f3a9c")
    store(project, first, turn(first.session_id, MONDAY + 9, "omega", user=first.user_id, tool_calls=(call,)))
    catch_up()

    for query in ("alpha omega", "look_up k9 timed", "7f3a9c", first.session_id, first.user_id):
        assert found(project, query) == [first.session_id], query
    assert not found(project, "alpha beta")
    assert not found(project, "alpha omega timed 7f3a9c zz")


@settings(max_examples=40)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30))
def test_any_text_finds_itself_through_the_index(db, text):
    project = create_project(name=f"Project {Session.objects.count()}")
    store(project, turn("s", question=text))
    catch_up()

    assert found(project, text) == (["s"] if index_terms([text]) else [])


def test_replaced_text_stops_matching_at_once_and_leaves_the_index(project):
    store(project, turn("s", question="secret", origin="a"), turn("s", MONDAY + 1, "private", origin="b"))
    catch_up()
    assert in_index(project, "secret") and in_index(project, "private")

    store(project, turn("s", question="public", origin="a"))
    retract(project.pk, ["b"], channel=CHANNEL)

    for _ in range(2):
        assert [found(project, word) for word in ("secret", "private", "public")] == [[], [], ["s"]]
        catch_up()
    assert not in_index(project, "secret") and not in_index(project, "private")


def test_a_deleted_session_takes_its_entry_along(project):
    store(project, turn("s", question="secret"))
    catch_up()

    Session.objects.all().delete()

    assert not Entry.objects.exists() and not in_index(project, "secret")
    catch_up()
    assert not Change.objects.exists()


def test_a_session_is_still_found_after_a_reported_outcome_moves_its_date(project):
    store(project, turn("s", question="needle"))
    catch_up()

    report_outcomes(project.pk, [{"session_id": "s", "is_success": True, "created_at": MONDAY + 400 * DAY}])

    assert found(project, "needle") == ["s"]
    catch_up()
    assert found(project, "needle") == ["s"]


def test_a_backlog_is_admitted_until_it_is_indexed(project):
    size = finding.FRESH_CHANGES + 300
    admit(project.pk, [turn(f"s{number}", MONDAY + number) for number in range(size)])
    assert finding.Search(project.pk, "order").is_behind
    assert not finding.Search(create_project(name="Other").pk, "order").is_behind

    catch_up()

    assert not finding.Search(project.pk, "order").is_behind
    assert found(project, "order") == [f"s{number}" for number in reversed(range(size))]


def test_a_session_with_more_terms_than_the_index_takes_is_found(project):
    store(project, turn("huge", answer=" ".join(f"word{number:030}" for number in range(30_000)) + " needle"))
    catch_up()

    assert Entry.objects.get().shelf == ""
    assert (found(project, "needle"), found(project, "thread")) == (["huge"], [])


def test_pages_in_either_direction_agree_with_reading_every_session(project, monkeypatch):
    monkeypatch.setattr(finding, "MOST_CANDIDATES", 8)
    draw, days = random.Random(3), [-20_000, 0, 0, 0, 0, 1, 2, 3, 5, 9, 30, 31, 200]
    turns = [
        turn(f"s{number}", MONDAY + draw.choice(days) * DAY + draw.choice([0, 0, 7.5, DAY - 0.01]), " ".join(words))
        for number in range(200)
        for words in [[word for word, share in (("often", 0.8), ("seldom", 0.1)) if draw.random() < share]]
    ]
    admit(project.pk, turns[:180])
    catch_up()
    admit(project.pk, turns[180:])

    for word in ("often", "seldom"):
        having = Session.objects.filter(messages__content__contains=word)
        expected = list(having.order_by("-dated_at", "-pk").values_list("dated_at", "pk"))
        listed = SessionList(project, {"q": word})
        assert [position for page in listed.pages(13) for position in page] == expected
        assert listed.positions(500, beyond=listed.positions(500)[-3], older=False) == expected[-4::-1]
        assert listed.count() == len(expected) == len(list(listed.export()))

import re

from apps.portal.demo.services import ensure_demo
from apps.reviews.models import Label
from tests.evaluation.data import outcomes, store, turn
from tests.portal.pages import ODD
from tests.reviews.support import label

QUEUE = "/p/support/review/queue"


def test_the_queue_looks_the_same_whatever_the_verdict(portal, project):
    tools = ({"name": "lookup", "arguments": ODD, "result": "found", "error": ""},)
    outcomes(project, "a", 1, question=ODD, tool_calls=tools, scores={"thumbs": 1}, source="web")
    outcomes(project, "b", 0, 1, question=ODD, tool_calls=tools, result={"failure_reason": "Wrong"}, shadow="Other")
    pages = []
    for _ in range(2):
        pages.append(re.sub(r'(label" value=|token" value=|Token": )"\w+"', "", portal.get(QUEUE).text))
        Label.objects.update(reviewer="someone else")

    assert Label.objects.values("session").distinct().count() == 2
    assert pages[0] == pages[1]
    assert "lookup" in pages[0] and "<script>alert" not in pages[0]


def test_the_form_works_without_scripts_and_explains_a_refusal(portal, project):
    outcomes(project, "good", 2)
    portal.get(QUEUE)
    answer = {"label": Label.objects.get().pk, "answer": "success"}

    assert "1 of 30 labelled" in portal.post(QUEUE, answer, follow=True).text
    assert "answered already" in portal.post(QUEUE, answer | {"answer": "skip"}, headers={"HX-Request": "true"}).text
    assert "Choose success" in portal.post(QUEUE, {"answer": "maybe"}, follow=True).text
    assert "0 of 30 labelled" in portal.post(QUEUE, {"undo": answer["label"]}, follow=True).text


def test_without_a_model_the_dashboard_offers_the_queue_and_then_shows_its_rate(portal, project):
    store(project, *(turn(f"{'bad' if number < 3 else 'good'}-{number}") for number in range(12)))
    assert "Label sessions yourself" in portal.get("/p/support/").text

    label(project, 2)
    assert "Too few labels" in portal.get("/p/support/").text
    label(project, 10)

    for path in ("/p/support/", "/p/support/review"):
        page = portal.get(path).text
        assert 'corrected-rate">75%<' in page and "From labels alone" in page


def test_the_dashboard_says_that_the_verdicts_are_too_generous_within_its_filters(portal, project):
    outcomes(project, "good", 6, source="web")
    outcomes(project, "bad", 6, source="web")
    outcomes(project, "other", 3, source="email")
    label(project, 12, sources=["web"])

    assert "probably too generous" in portal.get("/p/support/?source=web").text
    assert "20% of these sessions came later or were filtered out" in portal.get("/p/support/").text
    assert "have not been checked" in portal.get("/p/support/?source=email").text
    assert portal.get("/p/support/review").text.count("/p/support/sessions/") == 6


def test_an_empty_project_has_nothing_to_review(portal):
    for path in ("/p/support/review", QUEUE):
        assert "Nothing to review" in portal.get(path).text


def test_the_demos_labels_are_marked_as_scripted(admin_client):
    ensure_demo(per_day=3)

    assert list(Label.objects.values_list("is_scripted", flat=True)) == [True] * 3
    assert "3 scripted labels" in admin_client.get("/p/demo/").text

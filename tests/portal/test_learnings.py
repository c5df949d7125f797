from apps.conversations.models import Message
from apps.evaluation.outcomes.scripted import ScriptedLearningVerdict, script_learning_verdicts
from apps.projects.services import create_project
from tests.evaluation.data import outcomes, rule, store, turn
from tests.portal.pages import Page

URL = "/p/support/learnings"


def titles(portal, **query):
    return [title.text for title in Page(portal.get(URL, query)).all("strong")]


def test_the_list_has_every_learning_and_can_be_ordered_and_searched(portal, project):
    outcomes(project, "good", 28, 2, learnings=(rule("good", text="Confirm the ORDER."),))
    outcomes(project, "bad", 10, 30, learnings=(rule("bad"),))
    outcomes(project, "rare", 2, learnings=(rule("rare"),))
    store(project, turn("unjudged", learnings=(rule("new"),)))

    assert titles(portal) == ["Rule good", "Rule bad", "Rule rare", "Rule new"]
    assert titles(portal, sort="harmful") == ["Rule bad", "Rule good", "Rule rare", "Rule new"]
    assert titles(portal, q="order") == ["Rule good"]
    assert "Too few" in Page(portal.get(URL, {"q": "rare"})).text
    assert "No learning matches" in Page(portal.get(URL, {"q": "%"})).text


def test_a_learnings_page_counts_only_what_the_judges_answered(portal, project):
    outcomes(project, "with", 3, 1, learnings=(rule("r", text="Be brief."),))
    outcomes(project, "without", 1, 3)
    learning = project.learnings.get()
    replies = Message.objects.filter(learnings__isnull=False).values_list("pk", flat=True)
    said = [(True, "positive"), (True, "negative"), (False, ""), (None, "negative")]
    verdicts = [ScriptedLearningVerdict(pk, learning.pk, *each) for pk, each in zip(replies, said, strict=True)]
    script_learning_verdicts(project.pk, verdicts)

    page = Page(portal.get(f"{URL}/{learning.pk}"))

    assert "With it 75.0% (3 of 4)" in page.one(cls="bucket")["aria-label"]
    assert "Without it 25.0% (1 of 4)" in page.one(cls="bucket")["aria-label"]
    assert page.one(aria_label="Relevance").text.endswith("Relevant 2 67% Not relevant 1 33%")
    assert page.one(aria_label="Impact").text.endswith("Helped 1 33% Hurt 2 67%")
    assert len(Page(portal.get(f"{URL}/{learning.pk}?finding=hurt")).all("article")) == 2


def test_a_learning_without_text_says_what_that_costs(portal, project):
    store(project, turn("s", learnings=(rule("r"),)))

    assert "Its text is not known" in Page(portal.get(f"{URL}/{project.learnings.get().pk}")).text


def test_another_projects_learning_is_out_of_reach(portal):
    other = create_project(name="Other")
    store(other, turn("s", learnings=(rule("r"),)))

    assert portal.get(f"{URL}/{other.learnings.get().pk}").status_code == 404
    assert portal.get(f"{URL}/{10**30}").status_code == 404
    assert "No learnings yet" in portal.get(URL).text

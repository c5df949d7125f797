import time

from apps.core.background import run_due_work
from apps.core.models import Worker
from apps.core.times import to_iso
from apps.evaluation.configuration import update_settings
from apps.evaluation.judging.jobs import start_job
from apps.evaluation.models import LearningVerdict, RegenerateJob, Verdict
from apps.evaluation.pauses import pause
from apps.llm.models import ModelSettings
from apps.projects.services import create_project
from tests.evaluation.answers import FAILURE, SUCCESS, agreeable, judge_with_retries
from tests.evaluation.data import MONDAY, rule, store, turn
from tests.portal.pages import Page, days_ago, listed
from tests.standins.model import Text

URL = "/p/support/"
WEEK = "?from=2026-03-02&to=2026-03-08"


def rate(portal):
    return Page(portal.get(URL)).one(data_testid="success-rate").text


def test_judge_errors_are_not_failures_and_are_retried_together(portal, project, model, clock):
    questions = ["fine"] * 4 + ["broken"] + ["garble"] * 5
    store(project, *(turn(f"s{number}", question=question) for number, question in enumerate(questions)))
    model.answer = lambda call: "No idea." if "garble" in call.user else agreeable(call)
    judge_with_retries(clock)

    page = Page(portal.get(URL))
    assert rate(portal) == "80.0%"
    assert "4 of 5" in page.one(cls="overall").text
    assert "5 not judged" in page.one(cls="overall").text
    assert len(listed(portal, page.one("a", cls="judge_error")["href"])) == 5

    model.answer = agreeable
    [retry] = [form for form in page.all("form") if form.text == "Retry 5 judge errors"]
    portal.post(retry["action"])
    run_due_work()
    assert rate(portal) == "90.0%"


def test_failed_learnings_tags_and_shadows_are_shown_and_retried(portal, project, model, clock):
    update_settings(project.pk, tagging_definition="late: it was late.", sampling_rate=0.0, learning_sampling_rate=1.0)
    update_settings(project.pk, evaluation_only_sampling_rate=1.0)
    store(project, turn("learnt", learnings=(rule("a", text="Be brief."),)), turn("shadowed", shadow="Other."))
    store(project, turn("tagged", evaluation_only=True))
    model.answer = lambda call: SUCCESS if "is_success" in call.fields else Text(ending="refusal")
    run_due_work()

    page = Page(portal.get(URL))
    [foot] = [each for each in page.all(cls="card-foot") if "gave up" in each.text]
    [retry] = [form for form in page.all("form") if form.text == "Retry"]
    [link] = [link for link in page.all("a") if "unfinished=1" in link["href"]]
    assert "of 2 sessions. 1 shadow comparison failed." in foot.text
    assert {row["session_id"] for row in listed(portal, link["href"])} == {"learnt", "tagged"}

    model.answer = agreeable
    assert "3 sessions will be judged again" in portal.post(retry["action"], follow=True).text
    run_due_work()
    assert "gave up" not in portal.get(URL).text
    assert (LearningVerdict.objects.count(), Verdict.objects.get().tags) == (1, [])


def test_a_new_judges_failed_opinion_is_asked_for_again(portal, project, model):
    store(project, turn("s"))
    run_due_work()
    update_settings(project.pk, success_definition="Nothing is good enough.")
    model.cue(Text(ending="refusal"), FAILURE)
    start_job(project.pk, from_ts=MONDAY, to_ts=MONDAY + 1)
    run_due_work()

    portal.post(f"{URL}regenerate/errors")
    run_due_work()

    assert rate(portal) == "0%"


def test_a_week_that_was_partly_judged_again_colours_no_difference(portal, project, model):
    store(project, *(turn(f"s{n}", days_ago(8 if n < 25 else 2), source="a" if n < 25 else "b") for n in range(50)))
    run_due_work()
    update_settings(project.pk, success_definition="Nothing is good enough.", sample_per_stratum=10)
    model.answer = lambda call: FAILURE
    portal.post(f"{URL}regenerate?from={to_iso(days_ago(2))[:10]}&to={to_iso(days_ago(0))[:10]}")
    run_due_work()

    page = Page(portal.get(URL))
    assert "40 by judge 1" in page.text and "10 by judge 2" in page.text
    assert not page.all("span", cls="clear")


def test_a_new_judge_is_marked_and_its_effect_is_not_called_progress(portal, project, model):
    model.answer = lambda call: FAILURE
    store(project, *(turn(f"old{number}", days_ago(8)) for number in range(10)))
    run_due_work()
    update_settings(project.pk, success_definition="Anything goes.")
    model.answer = lambda call: SUCCESS
    store(project, *(turn(f"new{number}", days_ago(2)) for number in range(10)))
    run_due_work()

    page = Page(portal.get(URL))
    assert page.one(id="answer").text == "Too early to tell"
    assert not page.all("span", cls="clear")
    assert page.one(cls="caption").text == "Judge 2"
    assert "The judge has changed" in page.text

    [offer] = [link for link in page.all("a") if link.text == "Judge the history again"]
    [form] = [form for form in Page(portal.get(offer["href"])).all("form") if "Sessions 10" in form.text]
    portal.post(form["action"])
    run_due_work()
    assert rate(portal) == "100%"
    assert "The judge has changed" not in portal.get(URL).text


def test_a_job_is_priced_before_it_starts_and_covers_whole_days(portal, project, model):
    update_settings(project.pk, sampling_rate=0.0)
    ModelSettings.objects.create(project=project, input_price=1000, output_price=1000)
    store(project, turn("before", MONDAY - 1), turn("first"), turn("last", MONDAY + 7 * 86_400 - 0.5))
    store(project, turn("after", MONDAY + 7 * 86_400))

    estimate = Page(portal.get(f"{URL}regenerate{WEEK}")).one(id="estimate")
    assert "Judge 2 sessions" in estimate.text
    assert "$" in estimate.text
    assert not model.calls

    job = portal.post(estimate["action"]).url
    assert "already running" in portal.post(estimate["action"]).text
    assert Page(portal.get(job)).one(id="progress")["hx-trigger"]
    run_due_work()
    ended = Page(portal.get(job)).one(id="progress")
    assert ended.text.startswith("2 of 2 sessions Completed")
    assert not ended["hx-trigger"]


def test_no_job_starts_on_dates_that_could_not_be_read(portal, project, model):
    store(project, turn("s"))

    assert "could not be read" in portal.post(f"{URL}regenerate?from=soon").text
    assert not RegenerateJob.objects.exists()


def test_another_projects_job_is_out_of_reach(portal):
    other = create_project(name="Other")
    store(other, turn("s"))
    job = start_job(other.pk, from_ts=MONDAY, to_ts=MONDAY + 1)

    assert portal.get(f"{URL}regenerate/{job.pk}").status_code == 404
    assert portal.post(f"{URL}regenerate/{job.pk}/cancel").status_code == 404


def test_a_queue_that_does_not_move_says_why(portal, project, model):
    store(project, turn("s"))
    assert "No worker is running" in Page(portal.get(URL)).text

    Worker.objects.create(name="one", started_at=time.time(), seen_at=time.time())
    assert not Page(portal.get(URL)).all("p", cls="held")

    pause(project.pk, 600)
    assert "asked for a pause. Judging goes on at" in Page(portal.get(URL)).text

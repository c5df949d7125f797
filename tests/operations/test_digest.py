from apps.core.times import DAY, HOUR, day_of
from apps.llm.models import Usage
from tests.evaluation.data import MONDAY, outcomes, rule, store, turn
from tests.operations.conftest import CHANNELS


def test_the_digest_goes_out_once_on_monday(project, api, hook, mailbox, later):
    api.post(CHANNELS, {"type": "email", "address": "team@example.com", "kinds": ["weekly_digest"]})
    outcomes(project, "before", 20, 30, at=MONDAY - 1)
    outcomes(project, "with", 48, 2, learnings=(rule("good"),), result={"failure_type": "wrong_tool"})
    outcomes(project, "without", 32, 18, result={"failure_type": "wrong_answer"})
    outcomes(project, "after", 0, 5, at=MONDAY + 7 * DAY)
    store(project, turn("unjudged"))
    week = {"project": project, "day": day_of(MONDAY)}
    Usage.objects.create(**week, purpose="a", input_tokens=9_000, output_tokens=1_000, cost=1.5)
    Usage.objects.create(**week, purpose="b", input_tokens=2_000, unpriced_tokens=2_000)

    later(4 * DAY + 17 * HOUR)
    assert not hook.requests
    project.incidents.create(kind="spent_budget", title="The budget is spent", opened_at=MONDAY)
    for seconds in (HOUR, HOUR, 6 * DAY):
        later(seconds)

    [mail] = mailbox.messages
    assert hook.kinds == ["weekly_digest"]
    assert mail["Subject"].strip() == "[Support] 2–8 Mar 2026: The agent is getting better"
    assert list(filter(None, mail.get_content().splitlines())) == [
        "Success went from 40.0% to 80.0%, which is more than noise.",
        "Success: 80.0% of 100 sessions (probably 71.1% to 86.7%). "
        "The week before: 40.0% of 50 sessions (probably 27.6% to 53.8%).",
        "Top failures: Wrong answer (18), Wrong tool (2).",
        "Rules. Probably helpful: “Rule good” (+32 points).",
        "Coverage: 100 of 101 sessions judged; no model 1.",
        "Spend: 12,000 tokens, $1.50, plus an unknown cost for the 2,000 without a price.",
        "Open incidents: The budget is spent.",
    ]


def test_weeks_without_a_server_bring_one_digest(hook, later):
    later(30 * DAY)
    assert hook.kinds == ["weekly_digest"]


def test_what_is_unknown_is_not_zero(project, api, later):
    Usage.objects.create(project=project, day=day_of(MONDAY) - 1, purpose="a", input_tokens=500, unpriced_tokens=500)
    digest = api.get("/api/alerts/digest").json()
    text = " ".join(digest["lines"])

    assert digest["title"] == "23 Feb – 1 Mar 2026: Too early to tell"
    assert digest["facts"]["success"]["value"] is None
    assert "Success: unknown" in text and "cost is unknown" in text and "%" not in text and "$" not in text

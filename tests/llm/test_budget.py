import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from apps.core.times import DAY
from apps.llm import errors
from apps.llm.models import BudgetDay, Usage
from apps.llm.services import model_for
from apps.llm.usage import recent_usage
from tests.llm.conftest import FAILED, judge, use
from tests.standins.model import Text, rate_limited


def test_the_budget_is_on_by_default(project, server):
    use(project, server)

    assert model_for(project).daily_budget == 5_000_000


def test_usage_is_kept_per_day_and_purpose_and_an_unknown_price_is_not_zero(project, server, clock):
    use(project, server)
    unpriced = judge(project)
    clock.shift(DAY)
    use(project, server, input_price=2.0, output_price=10.0)
    priced = [judge(project), judge(project), judge(project, purpose="tags")]

    today, yesterday = recent_usage(project)

    assert (unpriced.cost, yesterday.cost) == (None, None)
    assert priced[0].cost == pytest.approx((priced[0].input_tokens * 2 + priced[0].output_tokens * 10) / 1e6)
    assert today.cost == pytest.approx(priced[0].cost * 3)
    assert [(row.purpose, row.calls) for row in today.purposes] == [("success", 2), ("tags", 1)]
    assert today.tokens + yesterday.tokens == server.tokens


def test_usage_that_the_server_does_not_report_is_estimated(project, either_api):
    either_api.reports_usage = False

    answer = judge(project)

    assert answer.estimated
    assert Usage.objects.get().estimated_tokens == BudgetDay.objects.get().spent >= either_api.tokens


def test_a_bad_reply_is_charged_and_a_rate_limit_is_not(project, server):
    use(project, server).cue(rate_limited(), "No JSON here.")

    for expected in (errors.RateLimited, errors.MalformedReply):
        with pytest.raises(expected):
            judge(project)

    assert Usage.objects.get().calls == 1
    assert BudgetDay.objects.values_list("spent", "reserved").get() == (server.tokens, 0)


def test_a_spent_budget_stops_calls_until_the_next_utc_day(project, server, clock):
    clock.move_to(20_000 * DAY + DAY - 3_600)
    use(project, server, daily_budget=1_200)
    judge(project)

    with pytest.raises(errors.OverBudget) as raised:
        judge(project)
    assert (len(server.requests), round(raised.value.retry_after, -2)) == (1, 3_600)

    clock.shift(raised.value.retry_after)
    assert judge(project).value == FAILED


@pytest.mark.django_db(transaction=True)
def test_32_threads_cannot_pass_the_budget(project, server):
    use(project, server, daily_budget=10_000)
    server.answer = lambda call: time.sleep(0.1) or Text('{"is_success": true, "reason": ""}' + " " * 4_000)

    def attempt(_):
        try:
            return judge(project)
        except errors.OverBudget:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(32) as threads:
        answers = [answer for answer in threads.map(attempt, range(64)) if answer]

    assert 8_000 < server.tokens <= 10_000
    assert BudgetDay.objects.values_list("spent", "reserved").get() == (server.tokens, 0)
    assert Usage.objects.get().calls == len(answers)

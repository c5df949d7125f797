"""How many calls are in flight, against a server with one slot and against one with many."""

import threading
import time

import pytest

from apps.core.background import run_due_work
from apps.evaluation.judging.queue import free_seats, judge_some
from apps.llm.errors import ServerFault, Timeout
from apps.llm.models import ModelSettings
from apps.llm.pacing import Pace, pace_of
from apps.llm.services import model_for
from tests.evaluation.answers import SUCCESS, in_threads, states
from tests.evaluation.data import store, turn
from tests.server import wait_for


@pytest.mark.django_db(transaction=True)
def test_a_server_with_one_slot_is_not_queued_past_the_timeout(project, model):
    ModelSettings.objects.create(project=project, timeout=2)
    store(project, *(turn(f"s{number}") for number in range(10)))
    slot = threading.Lock()

    def answer(call):
        with slot:
            time.sleep(0.35)
        return SUCCESS

    model.answer = answer
    in_threads(*[lambda: work_like_a_sweep(project)] * 10)

    assert (set(states(project).values()), len(model.calls)) == ({"judged"}, 10)


def work_like_a_sweep(project):
    for _ in range(60):
        judge_some(project.pk)
        if not project.sessions.filter(has_outcome=False).exists():
            return
        time.sleep(0.5)


def test_a_quick_model_soon_gets_every_thread(project, model):
    store(project, *(turn(f"s{number}") for number in range(12)))
    assert free_seats() == [project.pk]

    run_due_work()

    assert pace_of(model_for(project)).limit == 32


def test_a_timeout_lowers_the_limit_and_another_failure_leaves_it():
    pace = Pace()
    pace.limit = 8
    for failure, limit in ((ServerFault, 8), (Timeout, 1)):
        with pytest.raises(failure), pace.timing(120):
            raise failure("No answer.")
        assert pace.limit == limit


def test_spare_seats_wait_for_a_call_instead_of_adding_one():
    pace, inside, leave = Pace(), [], threading.Event()
    pace.limit = 32

    def call():
        with pace.seat() as seated, pace.timing(120):
            inside.append(seated)
            leave.wait()

    threads = [threading.Thread(target=call) for _ in range(40)]
    for thread in threads:
        thread.start()
    wait_for(lambda: len(inside) >= 32)
    time.sleep(0.1)
    at_once = len(inside)
    leave.set()
    for thread in threads:
        thread.join()

    assert (at_once, inside) == (32, [True] * 40)

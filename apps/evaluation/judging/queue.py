"""Background judging. A task is a seat: it takes one piece of a project's work after another, so no thread waits for
the next sweep.
"""

import random
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

from django.conf import settings
from django.db.models import Exists, OuterRef, Q

from apps.conversations.models import Hold, Judging, Session
from apps.core.background import time_slice
from apps.core.leases import Lease, claim, holding, unleased
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.jobs import next_items, run_item, running_job
from apps.evaluation.judging.review import review
from apps.evaluation.judging.shadows import compare
from apps.evaluation.judging.sitting import claim_session
from apps.evaluation.ledger import ready_to_judge
from apps.evaluation.models import Assessment, RegenerateJob, ShadowComparison
from apps.evaluation.pauses import current_pause
from apps.llm.pacing import pace_of
from apps.llm.services import projects_with_a_model

Claim = Callable[[], Lease | None]
Step = Callable[[Bench, Lease], bool]
"""Returns whether it went well."""

# Without it, this process's threads would all go for the same row, and all but one would have to try the next.
_being_claimed: dict[tuple[str, int], int] = {}


def free_seats() -> list[int]:
    """A project's id, once for each piece of work that could start now. The projects share the threads evenly."""
    own = {"project": OuterRef("pk")}
    busy = projects_with_a_model().filter(
        Exists(Session.objects.filter(ready_to_judge(time.time()), **own))
        | Exists(Assessment.objects.filter(follow_up=True, **own))
        | Exists(ShadowComparison.objects.filter(pending=True, **own))
        | Exists(RegenerateJob.objects.filter(status=RegenerateJob.Status.RUNNING, **own))
    )
    seats = []
    for project_id in busy.values_list("pk", flat=True):
        if bench := _open_bench(project_id):
            work = islice(_work(bench), pace_of(bench.model).seats)
            seats += [(number, project_id) for number, _ in enumerate(work)]
    # A model that several projects share may have one seat, which must not always go to the same project.
    return [project_id for _, project_id in sorted(seats, key=lambda seat: (seat[0], random.random()))]


def judge_some(project_id: int) -> None:
    """Stops at a failure, which slows the calls to a failing model."""
    for _ in time_slice():
        if not (bench := _open_bench(project_id)):
            return
        with pace_of(bench.model).seat() as seated:
            if not (seated and _do_next(bench)):
                return


def _do_next(bench: Bench) -> bool:
    me = threading.get_ident()
    for row, take, step in _work(bench):
        if _being_claimed.setdefault(row, me) != me:
            continue
        try:
            lease = take()
        finally:
            del _being_claimed[row]
        if lease:
            with holding(lease):
                return step(bench, lease)
            break
    return False


def _open_bench(project_id: int) -> Bench | None:
    bench = Bench.of(project_id)
    return None if bench is None or current_pause(project_id, bench.model) else bench


def _work(bench: Bench) -> Iterator[tuple[tuple[str, int], Claim, Step]]:
    """Enough of each kind for every thread, most urgent kind first."""
    project_id, now, limit = bench.project_id, time.time(), settings.TURNLIGHT_JUDGE_THREADS
    due = Q(retry_at__lte=now)
    free = Q(assessment=None) | Q(assessment__lease_until__lte=now, assessment__retry_at__lte=now)

    if job := running_job(project_id):
        items = {item.session_id: item for item in next_items(job)}
        for pk in Session.objects.filter(free, pk__in=items).values_list("pk", flat=True)[:limit]:
            yield ("session", pk), partial(claim_session, project_id, pk, due), partial(run_item, items[pk])

    ready = Session.objects.filter(ready_to_judge(now), free, project_id=project_id)
    for pk in ready.exclude(bench.settings.unsampled()).order_by("draw").values_list("pk", flat=True)[:limit]:
        yield ("session", pk), partial(claim_session, project_id, pk, due), _review

    if bench.settings.enabled:
        unfinished = Assessment.objects.filter(due, unleased(), project_id=project_id, follow_up=True)
        settled = unfinished.filter(session__hold=Hold.NONE).exclude(session__judging=Judging.PENDING)
        for pk in settled.values_list("pk", flat=True)[:limit]:
            yield ("session", pk), partial(claim, unfinished, pk), _review

    pending = ShadowComparison.objects.filter(due, unleased(), project_id=project_id, pending=True)
    for pk in pending.filter(session__hold=Hold.NONE).order_by("pk").values_list("pk", flat=True)[:limit]:
        yield ("comparison", pk), partial(claim, pending, pk), compare


def _review(bench: Bench, lease: Lease) -> bool:
    return review(bench, lease).problem is None

"""Background judging. A task is a seat: it takes one piece of a project's work after another, so no thread waits for
the next sweep.
"""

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
from apps.llm.services import projects_with_a_model

Claim = Callable[[], Lease | None]
Step = Callable[[Bench, Lease], bool]
"""Returns whether it went well."""

# Without it, this process's threads would all go for the same session and all but one would have to look again.
_choosing = threading.Lock()


def free_seats() -> list[int]:
    """A project's id, once for each piece of work that could start now. The projects share the threads evenly."""
    own = {"project": OuterRef("pk")}
    busy = projects_with_a_model().filter(
        Exists(Session.objects.filter(ready_to_judge(time.time()), **own))
        | Exists(Assessment.objects.filter(follow_up=True, **own))
        | Exists(ShadowComparison.objects.filter(pending=True, **own))
        | Exists(RegenerateJob.objects.filter(status=RegenerateJob.Status.RUNNING, **own))
    )
    seats, threads = [], settings.TURNLIGHT_JUDGE_THREADS
    for project_id in busy.values_list("pk", flat=True):
        if bench := _open_bench(project_id):
            seats += [(number, project_id) for number, _ in enumerate(islice(_work(bench, threads), threads))]
    return [project_id for _, project_id in sorted(seats)]


def judge_some(project_id: int) -> None:
    """Stops at a failure, which slows the calls to a failing model."""
    for _ in time_slice():
        if not (bench := _open_bench(project_id)):
            return
        with _choosing:
            taken = next(((lease, step) for take, step in _work(bench, 4) if (lease := take())), None)
        if taken is None:
            return
        went_well = False
        with holding(taken[0]) as lease:
            went_well = taken[1](bench, lease)
        if not went_well:
            return


def _open_bench(project_id: int) -> Bench | None:
    bench = Bench.of(project_id)
    return None if bench is None or current_pause(project_id, bench.model) else bench


def _work(bench: Bench, limit: int) -> Iterator[tuple[Claim, Step]]:
    """Up to `limit` of each kind, most urgent kind first."""
    project_id, now = bench.project_id, time.time()
    due = Q(retry_at__lte=now)
    free = Q(assessment=None) | Q(assessment__lease_until__lte=now, assessment__retry_at__lte=now)

    if job := running_job(project_id):
        items = {item.session_id: item for item in next_items(job)}
        for pk in Session.objects.filter(free, pk__in=items).values_list("pk", flat=True)[:limit]:
            yield partial(claim_session, project_id, pk, due), partial(run_item, items[pk])

    ready = Session.objects.filter(ready_to_judge(now), free, project_id=project_id)
    for pk in ready.exclude(bench.settings.unsampled()).order_by("draw").values_list("pk", flat=True)[:limit]:
        yield partial(claim_session, project_id, pk, due), _review

    if bench.settings.enabled:
        unfinished = Assessment.objects.filter(due, unleased(), project_id=project_id, follow_up=True)
        settled = unfinished.filter(session__hold=Hold.NONE).exclude(session__judging=Judging.PENDING)
        for pk in settled.values_list("pk", flat=True)[:limit]:
            yield partial(claim, unfinished, pk), _review

    pending = ShadowComparison.objects.filter(due, unleased(), project_id=project_id, pending=True)
    for pk in pending.filter(session__hold=Hold.NONE).order_by("pk").values_list("pk", flat=True)[:limit]:
        yield partial(claim, pending, pk), compare


def _review(bench: Bench, lease: Lease) -> bool:
    return review(bench, lease).problem is None

"""Regenerate jobs: a sample of a window's sessions, judged again. A job is rows, so it outlives any worker."""

import random
import time
from collections import defaultdict
from typing import Any, NamedTuple
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Exists, OuterRef, QuerySet

from apps.conversations.models import Session, Turn
from apps.core import bulk
from apps.core.background import wake
from apps.core.errors import Conflict, NotFound
from apps.core.leases import Lease
from apps.core.times import day_of
from apps.evaluation.configuration import settings_of
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.review import review
from apps.evaluation.models import JobItem, LearningStatus, RegenerateJob
from apps.evaluation.pauses import current_pause
from apps.llm.services import model_for, projects_with_a_model
from apps.projects.services import lock_project

MAX_FAILURES_SHOWN = 50
MAX_REASON_LENGTH = 200

Status, ItemState = RegenerateJob.Status, JobItem.State


class Sample(NamedTuple):
    candidates: int
    session_ids: list[int]
    """Shuffled, so that a cancelled job has still judged a fair part."""


class Progress(NamedTuple):
    completed: int
    failed: int
    failures: list[dict[str, str]]
    """The first few, each with `session_id` and `reason`."""

    waiting_for: str | None
    """`over_budget` or `rate_limited`."""


def draw_sample(project_id: int, *, from_ts: int, to_ts: int, keep_to_sampling: bool = False) -> Sample:
    """From the sessions with a turn in the window, both ends included: up to the setting for each day and source.

    The cap favours small sources, so it must not decide which sessions count in the rates. Those that would not count
    without the job are all given one chance: that of the fullest day and source. Even so the window's days then weigh
    more than others, which `keep_to_sampling` prevents in a project that samples at all.
    """
    in_window = Turn.objects.filter(session=OuterRef("pk"), created_at__gte=from_ts, created_at__lt=to_ts + 1)
    sessions = Session.objects.filter(Exists(in_window), project_id=project_id)
    strata = defaultdict(list)
    columns = ("draw", "pk", "started_at", "source", "has_outcome", "evaluation_only")
    for row in sessions.values_list(*columns, named=True).iterator(10_000):
        strata[day_of(row.started_at), row.source].append(row)
    settings = settings_of(project_id)
    size, ranked = settings.sample_per_stratum, [sorted(stratum) for stratum in strata.values()]
    chance = min((stratum[size].draw for stratum in ranked if len(stratum) > size), default=1.0)

    def is_fair(row: Any) -> bool:
        if keep_to_sampling and settings.rate(evaluation_only=False):
            return settings.samples(row) and row.draw < chance
        return settings.samples(row) or row.draw < chance

    drawn = [row.pk for stratum in ranked for row in stratum[:size] if row.has_outcome or is_fair(row)]
    random.shuffle(drawn)
    return Sample(sum(map(len, strata.values())), drawn)


def start_job(project_id: int, *, from_ts: int, to_ts: int, sample: Sample | None = None) -> RegenerateJob:
    sample = sample or draw_sample(project_id, from_ts=from_ts, to_ts=to_ts)
    with transaction.atomic():
        lock_project(project_id)
        if running := running_job(project_id):
            raise Conflict(f"Job {running.pk} is still running. Wait for it, or cancel it.", code="job_running")
        present = set(bulk.lookup(Session, ("id",), by=("id",), keys=[(pk,) for pk in sample.session_ids]))
        job = RegenerateJob.objects.create(
            project_id=project_id,
            from_ts=from_ts,
            to_ts=to_ts,
            total_candidates=sample.candidates,
            sampled_count=len(present),
            concurrency_limit=settings_of(project_id).concurrency_limit,
            started_at=time.time(),
        )
        job_id = job._meta.pk.get_db_prep_value(job.pk, connection)
        bulk.insert(JobItem, ("job_id", "session_id"), [(job_id, pk) for pk in sample.session_ids if (pk,) in present])
        finish_job(job.pk)
        wake()
    job.refresh_from_db()
    return job


def find_job(project_id: int, job_id: str) -> RegenerateJob:
    try:
        return RegenerateJob.objects.get(project_id=project_id, pk=UUID(job_id))
    except ValueError, RegenerateJob.DoesNotExist:
        raise NotFound("Unknown job_id") from None


def running_job(project_id: int) -> RegenerateJob | None:
    return RegenerateJob.objects.filter(project_id=project_id, status=Status.RUNNING).first()


def cancel_job(job: RegenerateJob) -> None:
    """Calls in flight finish, and their verdicts are kept. A job that has ended stays as it is."""
    _end(job.pk, Status.CANCELLED)


def progress_of(job: RegenerateJob) -> Progress:
    # In this order, an item that fails in between is counted twice at worst, never as completed.
    pending = job.items.filter(state=ItemState.PENDING).count()
    failed = job.items.filter(state=ItemState.FAILED)
    shown = failed.order_by("pk").values_list("session__session_id", "reason")[:MAX_FAILURES_SHOWN]
    failures, waiting_for = failed.count(), None
    model = model_for(job.project_id) if job.status == Status.RUNNING else None
    if model and (paused := current_pause(job.project_id, model)):
        waiting_for = "rate_limited" if paused.budget is None else "over_budget"
    listed = [{"session_id": session_id, "reason": reason} for session_id, reason in shown]
    return Progress(max(0, job.sampled_count - pending - failures), failures, listed, waiting_for)


def next_items(job: RegenerateJob) -> QuerySet[JobItem]:
    """Only these may be in flight, which is what holds all workers together to the job's limit."""
    return job.items.filter(state=ItemState.PENDING).order_by("pk")[: job.concurrency_limit]


def run_item(item: JobItem, bench: Bench, lease: Lease) -> bool:
    row = JobItem.objects.filter(pk=item.pk, state=ItemState.PENDING)
    if not row.filter(job__status=Status.RUNNING).exists():
        return True
    reviewed = review(bench, lease, since=item.job.started_at)
    if reviewed.will_retry:
        return False
    if problem := reviewed.problem:
        learnings_failed = reviewed.learning_status in (LearningStatus.FAILED, LearningStatus.DEGRADED)
        stage = f"retrieved_learning_{reviewed.learning_status}" if learnings_failed else "tagging_failed"
        reason = f"{stage if reviewed.verdict else 'agent_success_failed'}: {problem.code}: {problem.message}"
        row.update(state=ItemState.FAILED, reason=reason[:MAX_REASON_LENGTH])
    else:
        row.update(state=ItemState.COMPLETED)
    if not item.job.items.filter(state=ItemState.PENDING).exists():
        _end(item.job_id, Status.COMPLETED)
    return True


def jobs_to_finish() -> list[UUID]:
    pending = JobItem.objects.filter(job=OuterRef("pk"), state=ItemState.PENDING)
    running = RegenerateJob.objects.filter(status=Status.RUNNING)
    return list(running.exclude(Exists(pending), project__in=projects_with_a_model()).values_list("pk", flat=True))


@transaction.atomic
def finish_job(job_id: UUID) -> None:
    """Ends a job that has nothing left to do, or no model to do it with."""
    pending = JobItem.objects.filter(job_id=job_id, state=ItemState.PENDING)
    if not pending.exists():
        _end(job_id, Status.COMPLETED)
    elif not projects_with_a_model().filter(regenerate_jobs=job_id).exists():
        pending.update(state=ItemState.FAILED, reason="no_model: No model is set. Choose one in the judge settings.")
        _end(job_id, Status.ERROR)


def _end(job_id: UUID, status: RegenerateJob.Status) -> None:
    RegenerateJob.objects.filter(pk=job_id, status=Status.RUNNING).update(status=status, finished_at=time.time())

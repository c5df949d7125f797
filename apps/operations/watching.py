"""The schedule of each project's checks and digests."""

import time
from collections.abc import Callable
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import Q

from apps.core.leases import claim, holding, unleased
from apps.core.times import DAY, HOUR, MINUTE, day_of
from apps.evaluation.figures.periods import WEEK, bucket_of
from apps.llm.services import model_for
from apps.operations.checks.drops import check_success
from apps.operations.checks.judge import failing_judge, spent_budget
from apps.operations.checks.rules import harmful_rules
from apps.operations.checks.sources import stalled_sources
from apps.operations.incidents import record, record_drop
from apps.operations.models import DIGEST, Kind, Watch
from apps.operations.notices.delivery import announce, channels_for
from apps.operations.notices.notice import Notice
from apps.projects.models import Project

CHECK_SECONDS = 5 * MINUTE
FIGURES_SECONDS = HOUR
DIGEST_DELAY = 6 * HOUR
"""After Monday begins, so that Sunday's last sessions have their verdicts."""


def projects_to_check() -> list[int]:
    now = time.time()
    due = Q(watch=None) | Q(watch__check_at__lte=now, watch__lease_until__lte=now)
    return list(Project.objects.filter(due).values_list("pk", flat=True))


def check_project(project_id: int) -> None:
    now = time.time()
    if not (lease := claim(Watch.objects.filter(check_at__lte=now), project_id)):
        with suppress(IntegrityError):  # The project has just been deleted.
            Watch.objects.bulk_create([_new_watch(project_id)], ignore_conflicts=True)
        return
    with holding(lease):
        watch = Watch.objects.select_related("project").get(pk=project_id)
        project, model, drop = watch.project, model_for(project_id), None
        found = {
            Kind.SOURCE: stalled_sources(project, now, watch.memory),
            Kind.JUDGE: failing_judge(project, model, watch.memory),
            Kind.BUDGET: spent_budget(project, model, now),
        }
        if watch.figures_at <= now:
            found[Kind.RULE], drop = harmful_rules(project, now), check_success(project, now)
            watch.figures_at = now + FIGURES_SECONDS
        watch.checked_at, watch.check_at = now, now + CHECK_SECONDS
        with transaction.atomic():
            lease.fence()
            if drop:
                record_drop(project, *drop, now)
            for kind, findings in found.items():
                record(project, kind, findings, now)
            watch.save(update_fields=["memory", "figures_at", "checked_at", "check_at"])


@transaction.atomic
def replay_silently(project: Project, *, days: int) -> None:
    """For made-up traffic: check the figures as they stood at the end of each past day, and never send anything."""
    watch, now = _new_watch(project.pk), time.time()
    watch.silent, watch.checked_at = True, now
    watch.save()
    project.channels.all().delete()
    for moment in [*((day_of(now) - ago) * DAY - MINUTE for ago in reversed(range(days))), now]:
        record_drop(project, *check_success(project, moment), moment)
        record(project, Kind.RULE, harmful_rules(project, moment), moment)


def projects_to_digest() -> list[int]:
    return list(Watch.objects.filter(unleased(), digest_at__lte=time.time()).values_list("pk", flat=True))


def queue_digest(project_id: int, compose: Callable[[Project], Notice]) -> None:
    """After a long stop, only the latest week is sent."""
    if not (lease := claim(Watch.objects.filter(digest_at__lte=time.time()), project_id)):
        return
    with holding(lease):
        project, following = Project.objects.get(pk=project_id), _next_digest()
        notice = compose(project) if channels_for(project, DIGEST) else None
        with transaction.atomic():
            lease.fence()
            Watch.objects.filter(pk=project_id).update(digest_at=following)
            if notice:
                announce(project, notice)


def digested_until() -> int:
    """The Monday midnight that ends the week of the latest digest."""
    return bucket_of(day_of(time.time() - DIGEST_DELAY), "week") * DAY


def _next_digest() -> int:
    return digested_until() + WEEK + DIGEST_DELAY


def _new_watch(project_id: int) -> Watch:
    return Watch(project_id=project_id, check_at=time.time() + CHECK_SECONDS, digest_at=_next_digest())

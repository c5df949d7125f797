"""Takes the sessions that are not in the sample out of the queue."""

import time

from django.db import transaction
from django.db.models import Q

from apps.conversations.models import Judging, Session, SessionQuerySet
from apps.core.background import time_slice
from apps.evaluation.configuration import settings_of
from apps.evaluation.figures.rollups import recounting
from apps.evaluation.ledger import ready_to_judge
from apps.evaluation.models import EvaluationSettings
from apps.projects.services import lock_project

BATCH = 2_000


def projects_with_unsampled() -> list[int]:
    everything = Q(enabled=True, sampling_rate=1, evaluation_only_sampling_rate=None, sources_enabled=[])
    return [each.project_id for each in EvaluationSettings.objects.exclude(everything) if _unsampled(each).exists()]


def skip_unsampled(project_id: int) -> None:
    for _ in time_slice():
        with transaction.atomic():
            lock_project(project_id)
            if not (ids := list(_unsampled(settings_of(project_id)).values_list("pk", flat=True)[:BATCH])):
                return
            with recounting(project_id, ids):
                Session.objects.filter(pk__in=ids).update(judging=Judging.SKIPPED)


def _unsampled(settings: EvaluationSettings) -> SessionQuerySet:
    if not (refused := settings.unsampled()):
        return Session.objects.none()
    return Session.objects.filter(ready_to_judge(time.time()), refused, project_id=settings.project_id)

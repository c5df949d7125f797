from collections.abc import Iterable
from typing import Any

from django.db import transaction

from apps.conversations.admission.learnings import catalogue
from apps.conversations.barring import barred_learnings
from apps.conversations.models import Learning
from apps.conversations.turns import LearningUse
from apps.core import bulk
from apps.projects.services import lock_project


@transaction.atomic
def describe_learnings(project_id: int, learnings: Iterable[dict[str, Any]]) -> int:
    """Add learnings, or replace the titles and texts that are given. Returns how many were saved: not the erased."""
    given: dict[tuple[str, str], dict[str, Any]] = {}
    for learning in learnings:
        given.setdefault((learning["kind"], learning["id"]), {}).update(learning)
    lock_project(project_id)
    barred = barred_learnings(project_id, given)
    given = {key: new for key, new in given.items() if key not in barred}
    ids = catalogue(project_id, (LearningUse(*key) for key in given))
    for column in ("title", "text"):
        bulk.update(Learning, (column,), [(new[column], ids[key]) for key, new in given.items() if column in new])
    return len(given)

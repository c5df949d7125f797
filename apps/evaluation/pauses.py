"""When the budget or the provider says stop, the whole queue waits, instead of failing session by session."""

import time

from apps.evaluation.models import Pause
from apps.llm.budget import tokens_left
from apps.llm.values import Model


def pause(project_id: int, seconds: float, *, spent_budget: int | None = None) -> None:
    row = Pause(project_id=project_id, until=time.time() + seconds, budget=spent_budget)
    Pause.objects.bulk_create(
        [row], update_conflicts=True, unique_fields=["project"], update_fields=["until", "budget"]
    )


def current_pause(project_id: int, model: Model) -> Pause | None:
    """A pause for the budget ends as soon as the budget is changed."""
    found = Pause.objects.filter(pk=project_id, until__gt=time.time()).first()
    return found if found and found.budget in (None, model.daily_budget) else None


def is_over_budget(project_id: int, model: Model) -> bool:
    paused = current_pause(project_id, model)
    return (paused is not None and paused.budget is not None) or tokens_left(model, project_id) == 0

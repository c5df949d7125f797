"""How often a failed call is tried again."""

import logging
import time

from apps.core.outages import outage_of
from apps.evaluation.judges.asking import Bench
from apps.evaluation.models.work import Attempted
from apps.evaluation.pauses import pause
from apps.llm.errors import ModelError, OverBudget, RateLimited

logger = logging.getLogger(__name__)

RETRY_SECONDS = (3, 15)
# Being told to slow down says nothing about the session, and costs nothing.
RATE_LIMIT_RETRY_SECONDS = (1, 2, 4, 8, 15, 30, 60)
LONGEST_WAIT = 600

ATTEMPT_FIELDS = ["attempts", "retry_at", "error_code", "error_message"]


class InternalError(ModelError):
    """A fault of ours. It counts as an attempt, so that it cannot repeat a paid call for ever."""

    code = "internal_error"
    retryable = True


def as_model_error(error: Exception) -> ModelError:
    """An outage of our own says nothing about the work, so it is raised again and uses up no attempt."""
    if isinstance(error, ModelError):
        return error
    if outage_of(error):
        raise error
    logger.error("Judging failed", exc_info=error)
    return InternalError(f"Turnlight failed while judging this ({type(error).__name__}). The server's log has more.")


def note_failure(work: Attempted, error: ModelError, *, project_id: int) -> bool:
    """Sets `ATTEMPT_FIELDS`, without saving. Returns whether the work will be tried again."""
    waits = RATE_LIMIT_RETRY_SECONDS if isinstance(error, RateLimited) else RETRY_SECONDS
    again = error.retryable and work.attempts < len(waits)
    wait = min(max(waits[work.attempts], error.retry_after or 0), LONGEST_WAIT) if again else 0
    if isinstance(error, RateLimited) and wait:
        pause(project_id, wait)
    work.attempts, work.retry_at = (work.attempts + 1, time.time() + wait) if again else (0, 0)
    work.error_code, work.error_message = error.code, error.message
    return again


def note_success(work: Attempted) -> None:
    work.attempts, work.retry_at, work.error_code, work.error_message = 0, 0, "", ""


def note_spent_budget(bench: Bench, error: OverBudget) -> None:
    pause(bench.project_id, error.retry_after, spent_budget=bench.model.daily_budget)

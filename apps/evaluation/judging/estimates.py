"""What judging would cost, from the prompts of a few of the sessions concerned. No model is called."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct

from apps.conversations.models import Judging, Session, SessionQuerySet
from apps.evaluation.configuration import settings_of
from apps.evaluation.judges.asking import Bench, Question
from apps.evaluation.judges.learnings import batches, find_uses, impact_question, relevance_question
from apps.evaluation.judges.session import session_question
from apps.evaluation.judges.tags import tags_question
from apps.evaluation.judges.transcript import read_lines
from apps.evaluation.judging.history import outdated_sessions
from apps.evaluation.judging.jobs import Sample
from apps.evaluation.models import Verdict
from apps.llm.errors import PromptTooLong
from apps.llm.values import Model

SAMPLE_SIZE = 30
USUAL_SHARE_OF_LIMIT = 0.25
"""An answer, and any thinking before it, is taken to use this much of the room that it is given."""


class CostEstimate(Struct, frozen=True):
    sessions: int
    tokens: int
    cost: float | None
    """Dollars; None unless the model's prices are set."""

    days: int | None
    """How many daily budgets it takes; None without a budget."""


def estimate_backlog(project_id: int, bench: Bench | None = None) -> CostEstimate:
    """For the sampled sessions that are still to be judged. Pass `bench` to price settings that are not saved."""
    bench = bench or _bench(project_id)
    pending = Session.objects.filter(project_id=project_id, judging=Judging.PENDING, reported=False)
    return _estimate_sessions(bench, pending.exclude(bench.settings.unsampled()))


def estimate_history(project_id: int, *, start: float | None = None) -> CostEstimate:
    """For `judge_history_again`."""
    return _estimate_sessions(_bench(project_id), outdated_sessions(project_id).filter(dated_at__gte=start or 0))


def estimate_job(project_id: int, sample: Sample) -> CostEstimate:
    ids = sample.session_ids
    return estimate_like(project_id, list(Session.objects.filter(pk__in=ids[:SAMPLE_SIZE])), len(ids))


def estimate_like(project_id: int, sample: Sequence[Session], count: int) -> CostEstimate:
    """For `count` sessions like these."""
    return _estimate(_bench(project_id), sample, count)


def _bench(project_id: int) -> Bench:
    """Tokens can be estimated before a model has been chosen."""
    return Bench.of(project_id) or Bench(Model(base_url="", name=""), settings_of(project_id))


def _estimate_sessions(bench: Bench, sessions: SessionQuerySet) -> CostEstimate:
    return _estimate(bench, list(sessions.order_by("draw")[:SAMPLE_SIZE]), sessions.count())


def _estimate(bench: Bench, sample: Sequence[Session], count: int) -> CostEstimate:
    model, read, written = bench.model, 0.0, 0.0
    for session in sample:
        # A call that would be refused costs nothing.
        with suppress(PromptTooLong):
            for question in _questions(bench, session):
                read += question.prompt_tokens * count / len(sample)
                written += model.output_limit(question.answer_tokens) * USUAL_SHARE_OF_LIMIT * count / len(sample)
    tokens = round(read + written)
    days = math.ceil(tokens / model.daily_budget) if model.daily_budget else None
    return CostEstimate(count, tokens, model.cost(read, written), days)


def _questions(bench: Bench, session: Session) -> Iterator[Question[Any]]:
    lines = read_lines(session.pk)
    if not session.reported:
        yield session_question(bench, lines)
        if bench.settings.tagging_definition:
            yield tags_question(bench, Verdict(is_success=True))
    for batch in batches(bench, find_uses(lines)[0]):
        yield relevance_question(bench, lines, batch)
        yield impact_question(bench, lines, batch)

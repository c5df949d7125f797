"""What judging would cost, from the prompts of a few of the sessions concerned. No model is called."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from django.db.models import QuerySet
from msgspec import Struct

from apps.conversations.models import Judging, Message, Session, SessionQuerySet
from apps.evaluation.configuration import settings_of
from apps.evaluation.judges.asking import Bench, Question
from apps.evaluation.judges.learnings import batches, find_uses, impact_question, relevance_question
from apps.evaluation.judges.session import session_question
from apps.evaluation.judges.tags import tags_question
from apps.evaluation.judges.transcript import read_lines
from apps.evaluation.judging.history import outdated_replies, outdated_sessions
from apps.evaluation.judging.jobs import Sample
from apps.evaluation.judging.shadows import questions_about
from apps.evaluation.models import ShadowComparison, Verdict
from apps.llm.errors import PromptTooLong
from apps.llm.values import Model

SAMPLE_SIZE = 30
USUAL_SHARE_OF_LIMIT = 0.25
"""An answer, and any thinking before it, is taken to use this much of the room that it is given."""

Tokens = tuple[float, float]
"""Read and written."""


class CostEstimate(Struct, frozen=True):
    sessions: int
    tokens: int
    cost: float | None
    """Dollars; None unless the model's prices are set."""

    days: int | None
    """How many daily budgets it takes; None without a budget."""


def estimate_backlog(project_id: int, bench: Bench | None = None) -> CostEstimate:
    """For the sampled sessions and the shadows that are still to be judged. `bench` may hold unsaved settings."""
    bench = bench or _bench(project_id)
    pending = Session.objects.filter(project_id=project_id, judging=Judging.PENDING, reported=False)
    queued = ShadowComparison.objects.filter(project_id=project_id, pending=True).values("message_id")
    return _estimate_queued(bench, pending.exclude(bench.settings.unsampled()), Message.objects.filter(pk__in=queued))


def estimate_history(project_id: int, *, start: float | None = None) -> CostEstimate:
    """For `judge_history_again`."""
    sessions = outdated_sessions(project_id).filter(dated_at__gte=start or 0)
    return _estimate_queued(_bench(project_id), sessions, outdated_replies(project_id, start=start))


def estimate_job(project_id: int, sample: Sample) -> CostEstimate:
    ids = sample.session_ids
    return estimate_like(project_id, list(Session.objects.filter(pk__in=ids[:SAMPLE_SIZE])), len(ids))


def estimate_like(project_id: int, sample: Sequence[Session], count: int) -> CostEstimate:
    """For `count` sessions like these."""
    bench = _bench(project_id)
    return _priced(bench.model, count, _tokens(bench.model, partial(_questions, bench), sample, count))


def _bench(project_id: int) -> Bench:
    """Tokens can be estimated before a model has been chosen."""
    return Bench.of(project_id) or Bench(Model(base_url="", name=""), settings_of(project_id))


def _estimate_queued(bench: Bench, sessions: SessionQuerySet, replies: QuerySet[Message]) -> CostEstimate:
    count, version = sessions.count(), bench.settings.shadow_prompt_version
    compared = partial(questions_about, bench, version=version, regular_first=True)
    return _priced(
        bench.model,
        count,
        _tokens(bench.model, partial(_questions, bench), list(sessions.order_by("draw")[:SAMPLE_SIZE]), count),
        _tokens(bench.model, compared, list(replies[:SAMPLE_SIZE]), replies.count()),
    )


def _tokens[T](model: Model, ask: Callable[[T], Iterable[Question[Any]]], sample: Sequence[T], count: int) -> Tokens:
    read = written = 0.0
    for each in sample:
        # A call that would be refused costs nothing.
        with suppress(PromptTooLong):
            for question in ask(each):
                read += question.prompt_tokens * count / len(sample)
                written += model.output_limit(question.answer_tokens) * USUAL_SHARE_OF_LIMIT * count / len(sample)
    return read, written


def _priced(model: Model, sessions: int, *parts: Tokens) -> CostEstimate:
    read, written = map(sum, zip(*parts, strict=True))
    tokens = round(read + written)
    days = math.ceil(tokens / model.daily_budget) if model.daily_budget else None
    return CostEstimate(sessions, tokens, model.cost(read, written), days)


def _questions(bench: Bench, session: Session) -> Iterator[Question[Any]]:
    lines = read_lines(session.pk)
    if not session.reported:
        yield session_question(bench, lines)
        if bench.settings.tagging_definition:
            yield tags_question(bench, Verdict(is_success=True))
    for batch in batches(bench, find_uses(lines)[0]):
        yield relevance_question(bench, lines, batch)
        yield impact_question(bench, lines, batch)

"""Queues a comparison for each reply that has a shadow, and judges it."""

import secrets

from django.db import transaction

from apps.conversations.models import Message
from apps.core.background import wake
from apps.core.leases import Lease, LeaseLost
from apps.evaluation.configuration import settings_of
from apps.evaluation.judges.asking import Bench, Question
from apps.evaluation.judges.shadow import Preference, agreed, shadow_question
from apps.evaluation.judges.transcript import read_lines
from apps.evaluation.judging.attempts import (
    ATTEMPT_FIELDS,
    as_model_error,
    note_failure,
    note_spent_budget,
    note_success,
)
from apps.evaluation.models import ShadowComparison
from apps.llm.errors import ModelError, OverBudget
from apps.projects.services import lock_project

BATCH = 1_000


def projects_with_new_shadows() -> set[int]:
    new = Message.objects.filter(shadow_is_new=True).order_by("pk")
    return set(new.values_list("session__project_id", flat=True)[:BATCH])


@transaction.atomic
def queue_comparisons(project_id: int) -> None:
    """A reply that has changed loses its comparison, and whoever is judging that loses the lease."""
    lock_project(project_id)
    version = settings_of(project_id).shadow_prompt_version
    first = Message.objects.filter(shadow_is_new=True).order_by("pk").values("pk")[:BATCH]
    found = Message.objects.filter(pk__in=first).values_list("pk", "session_id", "created_at", "session__project_id")
    messages = [Message(pk=pk, session_id=session, created_at=at) for pk, session, at, of in found if of == project_id]
    ShadowComparison.objects.filter(message__in=messages, prompt_version=version).delete()
    ShadowComparison.objects.bulk_create(
        ShadowComparison.of(message, project_id=project_id, prompt_version=version) for message in messages
    )
    Message.objects.filter(pk__in=[message.pk for message in messages]).update(shadow_is_new=False)
    wake()


def compare(bench: Bench, lease: Lease) -> bool:
    """Returns whether it went well."""
    if not (comparison := ShadowComparison.objects.select_related("message").filter(pk=lease.pk).first()):
        raise LeaseLost
    try:
        _judge(bench, lease, comparison)
    except OverBudget as error:
        note_spent_budget(bench, error)
    except LeaseLost:
        raise
    except Exception as error:
        _fail(lease, comparison, as_model_error(error))
    else:
        return True
    return False


def questions_about(bench: Bench, reply: Message, *, version: str, regular_first: bool) -> list[Question[Preference]]:
    lines = read_lines(reply.session_id)
    earlier = lines[: next((place for place, line in enumerate(lines) if line.pk == reply.pk), 0)]
    return [
        shadow_question(bench, earlier, served=reply.content, shadow=reply.shadow, version=version, regular_first=order)
        for order in ((regular_first, not regular_first) if bench.settings.shadow_both_orders else (regular_first,))
    ]


def _judge(bench: Bench, lease: Lease, comparison: ShadowComparison) -> None:
    first = bool(secrets.randbits(1))
    questions = questions_about(bench, comparison.message, version=comparison.prompt_version, regular_first=first)
    answers = [bench.ask(question, session_id=comparison.session_id) for question in questions]
    comparison.lean, comparison.reason = agreed(answers[0][0], answers[-1][0])
    comparison.regular_first, comparison.pending = first, False
    note_success(comparison)
    with transaction.atomic():
        lock_project(bench.project_id)
        lease.fence()
        for field, (_, call) in zip(("call", "swapped_call"), answers, strict=False):
            call.save()
            setattr(comparison, field, call)
        outcome = ["lean", "reason", "regular_first", "pending", "call", "swapped_call"]
        comparison.save(update_fields=[*outcome, *ATTEMPT_FIELDS])


@transaction.atomic
def _fail(lease: Lease, comparison: ShadowComparison, error: ModelError) -> None:
    lease.fence()
    comparison.pending = note_failure(comparison, error, project_id=comparison.project_id)
    comparison.save(update_fields=["pending", *ATTEMPT_FIELDS])

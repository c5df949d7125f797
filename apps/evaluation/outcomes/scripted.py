"""Made-up verdicts for the demo, marked as such. Scripted outcomes go through `report_outcomes(scripted=True)`."""

from collections.abc import Sequence

from django.db import transaction
from msgspec import Struct

from apps.conversations.models import Message
from apps.evaluation.configuration import settings_of
from apps.evaluation.models import Lean, LearningVerdict, Origin, ShadowComparison


class ScriptedComparison(Struct, frozen=True):
    message_id: int
    lean: Lean
    reason: str = ""
    regular_first: bool = True


class ScriptedLearningVerdict(Struct, frozen=True):
    message_id: int
    learning_id: int
    """The primary key of the `Learning`."""

    is_relevant: bool
    impact: str
    relevance_reason: str = ""
    impact_reason: str = ""
    diagnosis: str = ""
    diagnosis_reason: str = ""


@transaction.atomic
def script_comparisons(
    project_id: int, comparisons: Sequence[ScriptedComparison], *, prompt_version: str | None = None
) -> None:
    """Under the pinned prompt version by default. The judge then leaves these messages alone."""
    version = prompt_version or settings_of(project_id).shadow_prompt_version
    messages = _messages(project_id, [comparison.message_id for comparison in comparisons])
    rows = [
        ShadowComparison.of(
            messages[comparison.message_id],
            project_id=project_id,
            prompt_version=version,
            origin=Origin.SCRIPTED,
            pending=False,
            lean=comparison.lean,
            reason=comparison.reason,
            regular_first=comparison.regular_first,
        )
        for comparison in comparisons
    ]
    ShadowComparison.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["message", "prompt_version"],
        update_fields=["origin", "pending", "lean", "reason", "regular_first", "lease_token"],
    )
    Message.objects.filter(pk__in=messages).update(shadow_is_new=False)


def script_learning_verdicts(project_id: int, verdicts: Sequence[ScriptedLearningVerdict]) -> None:
    messages = _messages(project_id, [verdict.message_id for verdict in verdicts])
    rows = [
        LearningVerdict(
            project_id=project_id,
            session=(session := messages[verdict.message_id].session),
            origin=Origin.SCRIPTED,
            agent_version=session.agent_version,
            session_at=session.started_at,
            message_at=messages[verdict.message_id].created_at,
            evidence_messages=[verdict.message_id] if verdict.diagnosis else [],
            **{name: getattr(verdict, name) for name in verdict.__struct_fields__},
        )
        for verdict in verdicts
    ]
    LearningVerdict.objects.bulk_create(rows, ignore_conflicts=True)


def _messages(project_id: int, ids: Sequence[int]) -> dict[int, Message]:
    wanted = ("created_at", "session__agent_version", "session__started_at")
    return Message.objects.filter(session__project_id=project_id).select_related("session").only(*wanted).in_bulk(ids)

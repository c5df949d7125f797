"""Judges a session's learnings a batch at a time, and pays only for the verdicts that are still missing."""

import time
from collections.abc import Sequence

from apps.conversations.models import Learning
from apps.evaluation.judges.learnings import Use, batches, impact_question, relevance_question
from apps.evaluation.judging.sitting import Sitting
from apps.evaluation.judging.versions import version_of
from apps.evaluation.models import LearningStatus, LearningVerdict, Origin
from apps.llm.errors import MalformedReply, ModelError

Key = tuple[int, int]


def plan_learnings(sitting: Sitting) -> None:
    """Sets the assessment's learning status to pending, or to not applicable."""
    uses, textless = sitting.uses
    sitting.assessment.learning_status = LearningStatus.PENDING if uses else LearningStatus.NOT_APPLICABLE
    sitting.assessment.learning_note = _about(textless)


def judge_learnings(sitting: Sitting, *, since: float) -> ModelError | None:
    """Sets the assessment's learning status. Verdicts on these messages by this judge version stand if made `since`."""
    plan_learnings(sitting)
    assessment, (uses, _) = sitting.assessment, sitting.uses
    if not uses:
        return None

    standing = LearningVerdict.objects.filter(
        session=sitting.session,
        revision=sitting.session.revision,
        judge__fingerprint=sitting.bench.fingerprint,
        judged_at__gte=since,
    )
    kept = {(verdict.message_id, verdict.learning_id, verdict.text_digest): verdict for verdict in standing}
    verdicts = {_key(use): kept.get((*_key(use), use.text_digest)) or _blank(sitting, use) for use in uses}
    error = None
    for batch in batches(sitting.bench, [use for use in uses if not _is_whole(verdicts[_key(use)])]):
        # One failure usually means that the next batch would fail too.
        if error := _judge_batch(sitting, batch, verdicts):
            break

    if all(map(_is_whole, verdicts.values())):
        assessment.learning_status = LearningStatus.COMPLETE
        with sitting.storing():
            sitting.session.learning_verdicts.exclude(revision=sitting.session.revision).delete()
        return None
    error = error or MalformedReply("The judge gave no usable verdict on some of the learnings.")
    partly = any(verdict.pk for verdict in verdicts.values())
    assessment.learning_status = LearningStatus.DEGRADED if partly else LearningStatus.FAILED
    assessment.learning_note = f"{error.message} {assessment.learning_note}".strip()
    return error


def _judge_batch(sitting: Sitting, batch: Sequence[Use], verdicts: dict[Key, LearningVerdict]) -> ModelError | None:
    failure = None
    for question, field, call_field in (
        (relevance_question, "is_relevant", "relevance_call"),
        (impact_question, "impact", "impact_call"),
    ):
        if not (uses := [use for use in batch if getattr(verdicts[_key(use)], field) in (None, "")]):
            continue
        try:
            asked = question(sitting.bench, sitting.lines, uses)
            findings, call = sitting.bench.ask(asked, session_id=sitting.session.pk)
        except ModelError as error:
            failure = error
            continue
        with sitting.storing():
            call.save()
            judge = version_of(sitting.bench)
            for place, found in findings.items():
                verdict = verdicts[_key(uses[place])]
                for name, value in {**found, call_field: call, "judge": judge, "judged_at": time.time()}.items():
                    setattr(verdict, name, value)
                if verdict.pk is None:
                    LearningVerdict.objects.filter(message=verdict.message_id, learning=verdict.learning_id).delete()
                verdict.save()
    return failure


def _blank(sitting: Sitting, use: Use) -> LearningVerdict:
    session = sitting.session
    return LearningVerdict(
        project_id=session.project_id,
        session=session,
        message_id=use.line.pk,
        learning=use.learning,
        origin=Origin.JUDGE,
        agent_version=session.agent_version,
        revision=session.revision,
        session_at=session.started_at,
        message_at=use.line.created_at,
        text_digest=use.text_digest,
    )


def _key(use: Use) -> Key:
    return use.line.pk, use.learning.pk


def _is_whole(verdict: LearningVerdict) -> bool:
    return verdict.is_relevant is not None and bool(verdict.impact)


def _about(textless: Sequence[Learning]) -> str:
    if not textless:
        return ""
    names = ", ".join(str(learning)[:60] for learning in textless[:5])
    more = f" and {len(textless) - 5} more" if len(textless) > 5 else ""
    return f"Not judged, because their text is not known: {names}{more}. Send it with PUT /api/learnings."

"""Verdicts in the shapes that the API and the export give them."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from statistics import fmean
from typing import Any

from django.db.models import QuerySet

from apps.conversations.models import Session
from apps.core import bulk
from apps.core.times import to_iso
from apps.evaluation.models import Lean, LearningVerdict, ShadowComparison

Result = dict[str, Any]

_FROM_SESSION = {"user_id": "user_id", "session_id": "session_id", "created_at": "dated_at"}
_FROM_VERDICT = {
    "result_id": "id",
    "agent_version": "agent_version",
    "is_success": "is_success",
    "failure_type": "failure_type",
    "failure_reason": "failure_reason",
    "evaluation_name": "evaluation_name",
    "regular_vs_shadow": "regular_vs_shadow",
    "number_of_correction_per_session": "corrections",
    "user_turns_to_resolution": "turns_to_resolution",
    "is_escalated": "is_escalated",
    "trajectory_visibility_snapshot": "visibility_snapshot",
    "trajectory_gc_epoch": "gc_epoch",
    "tags": "tags",
    "origin": "origin",
    "judge_version": "judge__number",
}
_COLUMNS = _FROM_SESSION | {name: f"outcome__{column}" for name, column in _FROM_VERDICT.items()}


def session_results(
    sessions: QuerySet[Session], *, shadow_prompt_version: str, limit: int | None = None
) -> dict[int, Result]:
    """The AgentSuccessEvaluationResult of each session that has an outcome, newest first, by the session's key."""
    newest = sessions.filter(has_outcome=True).order_by("-dated_at", "-outcome__id")
    results = {
        pk: dict(zip(_COLUMNS, row, strict=True)) for pk, *row in newest.values_list("pk", *_COLUMNS.values())[:limit]
    }
    leans = _leans(results, shadow_prompt_version)
    for pk, result in results.items():
        result["created_at"] = int(result["created_at"])
        result["regular_vs_shadow"] = result["regular_vs_shadow"] or leans.get(pk)
        result["trajectory_visibility_snapshot"] = result["trajectory_visibility_snapshot"] or None
    return results


def _leans(session_ids: Collection[int], prompt_version: str) -> dict[int, str]:
    """The mean lean of each session's comparisons. Any lean at all is at least slight."""
    found = defaultdict(list)
    columns, keys = ("session_id", "prompt_version", "lean"), [(pk,) for pk in session_ids]
    for pk, version, lean in bulk.lookup(ShadowComparison, columns, by=("session_id",), keys=keys):
        if version == prompt_version and lean is not None:
            found[pk].append(lean)
    means = {pk: fmean(leans) for pk, leans in found.items()}
    return {pk: Lean(((m > 0) - (m < 0)) * (2 if abs(m) >= 1.5 else 1)).name.lower() for pk, m in means.items()}


def learning_results(verdicts: QuerySet[LearningVerdict]) -> list[Result]:
    return [
        {
            "result_id": verdict.pk,
            "user_id": verdict.session.user_id,
            "session_id": verdict.session.session_id,
            "agent_version": verdict.agent_version,
            "interaction_id": verdict.message_id,
            "interaction_created_at": int(verdict.message_at),
            "kind": verdict.learning.kind,
            "learning_id": verdict.learning.learning_id,
            "is_relevant": verdict.is_relevant,
            "relevance_reason": verdict.relevance_reason,
            "impact": verdict.impact or None,
            "impact_reason": verdict.impact_reason,
            "diagnosis": _diagnosis(verdict) if verdict.diagnosis else None,
            "evaluated_playbook_digest": (verdict.learning.kind == "user_playbook" and verdict.text_digest) or None,
            "diagnosis_evidence_complete": verdict.evidence_complete,
            "created_at": int(verdict.session_at),
        }
        for verdict in verdicts.select_related("session", "learning")
    ]


def _diagnosis(verdict: LearningVerdict) -> Result:
    return {
        "category": verdict.diagnosis,
        "reason": verdict.diagnosis_reason or verdict.get_diagnosis_display(),
        "evidence_interaction_ids": verdict.evidence_messages,
    }


def comparison_results(comparisons: Iterable[ShadowComparison]) -> list[Result]:
    return [
        {
            "verdict_id": comparison.pk,
            "interaction_id": str(comparison.message_id),
            "session_id": comparison.session.session_id,
            "agent_version": comparison.session.agent_version,
            "reflexio_is_request_1": comparison.regular_first,
            "output": {
                "better_request": ("1" if (lean > 0) == comparison.regular_first else "2") if lean else "tie",
                "is_significantly_better": abs(lean) == Lean.REGULAR_IS_BETTER,
                "comparison_reason": comparison.reason or None,
            },
            "judge_prompt_version": comparison.prompt_version,
            "created_at": to_iso(comparison.message_at),
        }
        for comparison in comparisons
        if (lean := comparison.lean) is not None
    ]

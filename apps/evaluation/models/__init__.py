"""Times here are Unix seconds."""

from apps.evaluation.models.rollups import Rollup
from apps.evaluation.models.settings import EvaluationSettings, JudgeVersion
from apps.evaluation.models.shadows import Lean, ShadowComparison
from apps.evaluation.models.verdicts import Diagnosis, FailureType, Impact, JudgeCall, LearningVerdict, Origin, Verdict
from apps.evaluation.models.work import Assessment, JobItem, LearningStatus, Pause, RegenerateJob

__all__ = [
    "Assessment",
    "Diagnosis",
    "EvaluationSettings",
    "FailureType",
    "Impact",
    "JobItem",
    "JudgeCall",
    "JudgeVersion",
    "Lean",
    "LearningStatus",
    "LearningVerdict",
    "Origin",
    "Pause",
    "RegenerateJob",
    "Rollup",
    "ShadowComparison",
    "Verdict",
]

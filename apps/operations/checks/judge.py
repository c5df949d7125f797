from statistics import mode
from typing import Any

from django.db.models import Count, Max

from apps.conversations.models import Judging
from apps.evaluation.configuration import settings_of
from apps.evaluation.models import Verdict
from apps.evaluation.pauses import current_pause
from apps.llm.budget import IN_FLIGHT_WAIT_SECONDS, tokens_left
from apps.llm.values import Model
from apps.operations.checks.finding import Finding, Findings
from apps.projects.models import Project

LEAST_FAILURES = 5


def failing_judge(project: Project, model: Model | None, memory: dict[str, Any]) -> Findings:
    """Weighs the sessions given up on against the verdicts made, since the last time that either reached five."""
    failed = project.sessions.filter(judging=Judging.FAILED)
    total = failed.count()
    # Retrying takes sessions out of the failed state.
    memory["failed"] = min(total, memory.get("failed", 0))
    judges = list(project.judge_versions.values_list("pk", flat=True))
    verdicts = Verdict.objects.filter(judge__in=judges, pk__gt=memory.get("verdict", 0))
    made = verdicts.aggregate(n=Count("pk"), last=Max("pk"))
    failures = total - memory["failed"]
    in_use = model is not None and settings_of(project.pk).enabled
    if max(failures, made["n"]) < LEAST_FAILURES and in_use:
        return {0: None} if memory.get("failing") else {}

    # An incident opens when half fail, and goes on while a quarter do.
    share = failures / max(1, failures + made["n"])
    failing = in_use and share >= (0.25 if memory.get("failing") else 0.5)
    memory.update(failed=total, verdict=made["last"] or memory.get("verdict", 0), failing=failing)
    if not failing:
        return {}
    # An error's message may quote the model, and so the conversation. Only its name leaves Turnlight.
    codes = failed.order_by("-dated_at").values_list("assessment__error_code", flat=True)[: min(failures, 100)]
    code = mode(codes) or "unknown"
    detail = (
        f"It gave up on {failures:,} of its last {failures + made['n']:,} sessions ({code.replace('_', ' ')}). "
        "They are in no rate until you retry them on the dashboard."
    )
    return {0: Finding("The judge is failing", detail, {"failed": failures, "judged": made["n"], "code": code})}


def spent_budget(project: Project, model: Model | None, now: float) -> Findings:
    if model is None or not model.daily_budget:
        return {}
    pause = current_pause(project.pk, model)
    # A short pause only waits for the calls in flight, which may yet leave room.
    stopped = pause and pause.budget is not None and pause.until - now > 2 * IN_FLIGHT_WAIT_SECONDS
    if not stopped and tokens_left(model, project.pk):
        return {}
    detail = (
        f"The daily budget of {model.daily_budget:,} tokens has no room for another call. "
        "Sessions wait for midnight UTC, or for a higher budget."
    )
    return {0: Finding("The judge's budget is spent", detail, {"daily_budget": model.daily_budget})}

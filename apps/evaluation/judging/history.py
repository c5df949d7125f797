"""Putting sessions back in the queue: after errors, or after a change of judge."""

from django.db import transaction
from django.db.models import QuerySet

from apps.conversations.models import Judging, Message, Session, SessionQuerySet
from apps.core.background import wake
from apps.evaluation.configuration import requeue, settings_of
from apps.evaluation.judges.asking import Bench
from apps.evaluation.ledger import unfinished_assessments
from apps.evaluation.models import JudgeVersion, ShadowComparison
from apps.projects.services import lock_project


@transaction.atomic
def retry_errors(project_id: int, sessions: QuerySet[Session] | None = None) -> int:
    """Queue again the outcomes, learnings, tags and shadow comparisons on which a judge gave up.

    With `sessions`, only theirs. Returns how many sessions that concerns.
    """
    lock_project(project_id)
    among = {} if sessions is None else {"session__in": sessions.values("pk")}
    comparisons = ShadowComparison.objects.filter(project_id=project_id, pending=False, lean=None, **among)
    unfinished = unfinished_assessments(project_id).filter(**among)
    failed = Session.objects.filter(project_id=project_id, judging=Judging.FAILED)
    if sessions is not None:
        failed = failed.filter(pk__in=sessions.values("pk"))
    concerned = failed.values("pk").union(unfinished.values("pk"), comparisons.values("session_id")).count()
    comparisons.update(pending=True)
    # Where it was a new judge's opinion that failed, the outcome is asked for again, and the rest follows it.
    requeue(project_id, outdated_sessions(project_id).filter(pk__in=unfinished.values("pk")))
    unfinished.update(follow_up=True)
    requeue(project_id, failed)
    wake()
    return concerned


def earlier_versions(project_id: int) -> QuerySet[JudgeVersion]:
    """Those that the present model and rubric have replaced; none while there is no model."""
    versions, bench = JudgeVersion.objects.filter(project_id=project_id), Bench.of(project_id)
    return versions.exclude(fingerprint=bench.fingerprint) if bench else versions.none()


def outdated_sessions(project_id: int) -> SessionQuerySet:
    """Those that count by a verdict of an earlier judge version, and that `judge_history_again` would queue."""
    if not (earlier := list(earlier_versions(project_id).values_list("pk", flat=True))):
        return Session.objects.none()
    sessions = Session.objects.filter(project_id=project_id, judging=Judging.DONE, outcome__judge__in=earlier)
    return sessions.exclude(settings_of(project_id).unsampled())


def outdated_replies(project_id: int, *, start: float | None) -> QuerySet[Message]:
    """Those that were compared with their shadows only under another prompt version."""
    pinned = settings_of(project_id).shadow_prompt_version
    others = ShadowComparison.objects.filter(project_id=project_id, message_at__gte=start or 0)
    replies = Message.objects.filter(pk__in=others.exclude(prompt_version=pinned).values("message_id"))
    return replies.exclude(shadow_comparisons__prompt_version=pinned)


@transaction.atomic
def judge_history_again(project_id: int, *, start: float | None = None) -> int:
    """Queue the outdated sessions and replies from `start` on. Each keeps its old verdict until it has a new one."""
    lock_project(project_id)
    outdated_replies(project_id, start=start).update(shadow_is_new=True)
    wake()
    return requeue(project_id, outdated_sessions(project_id).filter(dated_at__gte=start or 0))

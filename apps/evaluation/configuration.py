"""A project's evaluation settings."""

from typing import Any

from django.db import transaction

from apps.conversations.days import mark_days_dirty
from apps.conversations.models import Judging, Session, SessionQuerySet
from apps.core.background import wake
from apps.core.errors import check_revision
from apps.evaluation.models import EvaluationSettings
from apps.projects import audit
from apps.projects.services import lock_project


def settings_of(project_id: int) -> EvaluationSettings:
    """The stored settings, or the defaults, unsaved."""
    return EvaluationSettings.objects.filter(pk=project_id).first() or EvaluationSettings(project_id=project_id)


@transaction.atomic
def update_settings(project_id: int, *, revision: int | None = None, **changes: Any) -> EvaluationSettings:
    """Change fields of `EvaluationSettings`, whose values the caller has validated.

    With `revision`, refuses if someone else has saved since. A new rubric takes effect from the next verdict, as a
    new judge version.
    """
    lock_project(project_id)
    settings = settings_of(project_id)
    if revision is not None:
        check_revision("judge's settings", given=revision, current=settings.revision)
    changed = {name: value for name, value in changes.items() if getattr(settings, name) != value}
    if not changed:
        return settings
    for name, value in changed.items():
        setattr(settings, name, value)
    settings.revision += 1
    settings.save()
    # A rubric may quote conversations as examples, so of a text or a list the log says only that it changed.
    shown = {name: "changed" if isinstance(value, str | list) else value for name, value in changed.items()}
    audit.record(project_id, "judge.settings_changed", **shown)
    if changed.keys() & EvaluationSettings.SAMPLING:
        skipped = Session.objects.filter(project_id=project_id, judging=Judging.SKIPPED)
        requeue(project_id, skipped.exclude(settings.unsampled()))
    wake()
    return settings


def requeue(project_id: int, sessions: SessionQuerySet) -> int:
    """Have these sessions judged again, and return how many they are. Call under the project's lock."""
    mark_days_dirty(project_id, sessions.values_list("dated_at", flat=True).iterator())
    return sessions.update(judging=Judging.PENDING)

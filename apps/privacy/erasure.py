"""Erases a user or a session: bars it at once, and leaves the search for every copy to the project's purge."""

import time

from django.db import transaction

from apps.conversations.barring import Kind, Mark, bar_of, keyed_bar
from apps.conversations.models import Session
from apps.core.errors import Conflict, InvalidInput, NotFound
from apps.core.hashing import hash64
from apps.privacy.extent import Extent, extent_of
from apps.privacy.models import Erasure
from apps.privacy.purging.passes import request_purge
from apps.privacy.purging.sessions import erase_some_sessions, sessions_of
from apps.projects import audit
from apps.projects.models import Project
from apps.projects.services import lock_project


def preview_erasure(project: Project, *, user_id: str = "", session_id: str = "") -> Extent:
    return extent_of(sessions_of(_unsaved(project, user_id, session_id)))


@transaction.atomic
def erase(project: Project, *, user_id: str = "", session_id: str = "") -> Erasure:
    """A user, one user's session, or the sessions of that id whoever's they are. It need not have been seen yet."""
    erasure = _unsaved(project, user_id, session_id)
    lock_project(project.pk)
    marks = [_mark(user_id, session_id)]
    if session_id and not Session.objects.filter(project=project).identified_by(session_id=session_id).exists():
        marks.append((Kind.STRAY_SESSION, session_id))
    keyed_bar(project.pk).add(marks)
    erasure.save()
    erase_some_sessions(erasure)
    audit.record(project.pk, f"{erasure.subject}.erased", erasure)
    request_purge(project.pk)
    return erasure


@transaction.atomic
def lift_erasure(project: Project, *, user_id: str = "", session_id: str = "") -> None:
    """Accept new conversations under ids that were erased. The erased traces stay barred."""
    subject = _unsaved(project, user_id, session_id).subject
    lock_project(project.pk)
    if project.erasures.exclude(step=Erasure.Step.COMPLETE).exists():
        raise Conflict("An erasure is still running. Try again when it is complete.", code="erasure_running")
    if not ((bar := bar_of(project.pk)) and bar.lift([_mark(user_id, session_id)])):
        raise NotFound("Nothing is barred under exactly these ids.", code="not_erased")
    bar.lift([(Kind.STRAY_SESSION, session_id)])
    audit.record(project.pk, f"{subject}.accepted_again")


def _unsaved(project: Project, user_id: str, session_id: str) -> Erasure:
    if not (user_id or session_id):
        raise InvalidInput("Give a user id, a session id, or both.", code="nothing_to_erase")
    return Erasure(
        project=project,
        subject=Erasure.Subject.SESSION if session_id else Erasure.Subject.USER,
        user_hash=hash64(user_id) if user_id else None,
        session_hash=hash64(session_id) if session_id else None,
        created_at=time.time(),
    )


def _mark(user_id: str, session_id: str) -> Mark:
    if user_id and session_id:
        return Kind.USERS_SESSION, user_id, session_id
    return (Kind.USER, user_id) if user_id else (Kind.SESSION, session_id)

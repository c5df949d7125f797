"""Keeps a session from being judged on part of its turns. A channel is the id of the stream that brings them."""

from collections.abc import Collection
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from apps.conversations.admission.sessions import find_sessions
from apps.conversations.days import mark_sessions_dirty
from apps.conversations.models import Hold, Session
from apps.conversations.turns import SessionKey
from apps.projects.services import lock_project


def release_sessions(project_id: int, *, channel: int, started_after: float | None = None) -> None:
    """The channel has nothing more for the sessions that awaited it."""
    sessions = Session.objects.filter(hold_channel=channel, hold=Hold.AWAITED)
    if started_after is not None:
        sessions = sessions.filter(started_at__gt=started_after)
    _change(project_id, sessions, hold=Hold.NONE, hold_channel=None)


def mark_incomplete(project_id: int, keys: Collection[SessionKey], *, channel: int) -> None:
    """The channel has turns of these sessions that it may not import."""
    ids = [summary.id for summary in find_sessions(project_id, keys).values()]
    _change(project_id, Session.objects.filter(pk__in=ids), hold=Hold.INCOMPLETE, hold_channel=channel)


def await_incomplete(project_id: int, *, channel: int) -> None:
    """The channel may now import the turns that it had to leave out."""
    _change(project_id, Session.objects.filter(hold_channel=channel, hold=Hold.INCOMPLETE), hold=Hold.AWAITED)


@transaction.atomic
def _change(project_id: int, sessions: QuerySet[Session], **values: Any) -> None:
    lock_project(project_id)
    mark_sessions_dirty(project_id, sessions)
    sessions.update(**values)

"""Sessions with their messages and verdicts, a page at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from apps.conversations.admission.sessions import is_user
from apps.conversations.models import Message, Session
from apps.conversations.turns import AGENT, USER
from apps.core import bulk
from apps.evaluation.configuration import settings_of
from apps.evaluation.outcomes.results import session_results

SESSIONS_PER_PAGE = 500
MESSAGES_PER_PAGE = 5_000


def export_sessions(project_id: int, sessions: QuerySet[Session] | None = None) -> Iterator[dict[str, Any]]:
    """The project's sessions, or those given, oldest first. Memory does not grow with their number."""
    version = settings_of(project_id).shadow_prompt_version
    for page in _pages((Session.objects.all() if sessions is None else sessions).filter(project_id=project_id)):
        verdicts = session_results(Session.objects.filter(pk__in=page), shadow_prompt_version=version)
        columns = ("session_id", *Message.IN_ORDER, "role", "content", "created_at")
        rows = bulk.lookup(Message, columns, by=("session_id",), keys=[(pk,) for pk in page])
        messages = defaultdict(list)
        for pk, _, _, _, role, content, created_at in sorted(rows):
            when = int(created_at) if created_at.is_integer() else created_at
            messages[pk].append({"role": USER if is_user(role) else AGENT, "content": content, "created_at": when})
        for pk, (user_id, session_id) in page.items():
            yield {"user_id": user_id, "session_id": session_id, "messages": messages[pk], "verdict": verdicts.get(pk)}


def _pages(sessions: QuerySet[Session]) -> Iterator[dict[int, tuple[str, str]]]:
    rest = listed = sessions.order_by("dated_at", "pk").values_list(
        "pk", "dated_at", "message_count", "user_id", "session_id"
    )
    while rows := list(rest[:SESSIONS_PER_PAGE]):
        page, size = {}, 0
        for pk, _, message_count, user_id, session_id in rows:
            page[pk], size = (user_id, session_id), size + message_count
            if size >= MESSAGES_PER_PAGE or pk == rows[-1][0]:
                yield page
                page, size = {}, 0
        last, date = rows[-1][:2]
        rest = listed.filter(dated_at__gte=date).exclude(dated_at=date, pk__lte=last)

from collections.abc import Collection

from apps.conversations.admission.sessions import find_sessions
from apps.conversations.models import Message
from apps.conversations.turns import KnownMessage, SessionKey


def earlier_messages(project_id: int, keys: Collection[SessionKey]) -> dict[SessionKey, list[KnownMessage]]:
    """The stored messages of these sessions, in order."""
    key_of = {summary.id: key for key, summary in find_sessions(project_id, keys).items()}
    found: dict[SessionKey, list[KnownMessage]] = {key: [] for key in keys}
    rows = Message.objects.filter(session_id__in=key_of).order_by(*Message.IN_ORDER)
    for row in rows.values_list("session_id", "key", "role", "content", "turn__origin", *Message.IN_ORDER):
        found[key_of[row[0]]].append(KnownMessage(row[1], row[2], row[3], row[5:], row[4]))
    return found

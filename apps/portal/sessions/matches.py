"""Where a search's words stand in the text."""

from collections.abc import Iterator, Sequence

from django.db.models.functions import Left
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from apps.conversations.models import Message, Session
from apps.search.terms import index_terms, locate, query_terms

EXCERPT_LEAD = 40
EXCERPT_LENGTH = 240
CHARACTERS_READ = 4_000
MESSAGES_READ = 100
"""For an excerpt. Beyond these a row shows how its session opens, and the transcript finds the match."""


def marked(text: str, query: str) -> SafeString:
    """The text as HTML, with the matches in `<mark>`."""
    html, done = [], 0
    for start, end in locate(text, query) if query else ():
        html += [escape(text[done:start]), "<mark>", escape(text[start:end]), "</mark>"]
        done = end
    return mark_safe("".join([*html, escape(text[done:])]))


def excerpts(sessions: Sequence[Session], query: str) -> dict[int, SafeString]:
    """For each session that has one, the first message with the query's longest word, from just before that word."""
    messages = Message.objects.filter(session__in=[s.pk for s in sessions if s.message_count <= MESSAGES_READ])
    texts = messages.order_by(*Message.IN_ORDER).values_list("session_id", Left("content", CHARACTERS_READ))
    found: dict[int, SafeString] = {}
    longest = query_terms(query)[:1]
    for pk, text in texts:
        if pk not in found and _has_any(text, longest) and (spans := locate(text, query)):
            start = max(0, spans[0][0] - EXCERPT_LEAD)
            start = start and text.find(" ", start, spans[0][0]) + 1 or start
            found[pk] = marked(("…" if start else "") + text[start : start + EXCERPT_LENGTH], query)
    return found


def matching_messages(session: Session, query: str) -> Iterator[int]:
    """In order, the ids of the messages with the query's longest word."""
    longest = query_terms(query)[:1]
    rows = session.messages.order_by(*Message.IN_ORDER).values_list("pk", "content", "tool_calls")
    for pk, content, calls in rows:
        if _has_any(" ".join([content, *(str(part) for call in calls or () for part in call.values())]), longest):
            yield pk


def _has_any(text: str, wanted: list[str]) -> bool:
    terms = index_terms([text])
    return any(f" {term}" in terms for term in wanted)

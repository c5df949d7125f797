"""Where a search's words stand in the text."""

from collections.abc import Sequence

from django.db.models.functions import Left
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from apps.conversations.models import Message, Session
from apps.search.indexing import texts_of
from apps.search.terms import has_all, index_terms, locate, query_terms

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
    """For each session that has one, the first text with the query's longest word, from just before that word."""
    messages = Message.objects.filter(session__in=[s.pk for s in sessions if s.message_count <= MESSAGES_READ])
    columns = ("session_id", Left("content", CHARACTERS_READ), "tool_calls")
    found: dict[int, SafeString] = {}
    longest = query_terms(query)[:1]
    for pk, content, calls in messages.order_by(*Message.IN_ORDER).values_list(*columns):
        for text in () if pk in found else (text[:CHARACTERS_READ] for text in texts_of(content, calls)):
            if has_all(index_terms([text]), longest) and (spans := locate(text, query)):
                found[pk] = marked(_from(text, spans[0][0]), query)
                break
    return found


def first_match(session: Session, query: str) -> int | None:
    """The id of the first message with the query's longest word."""
    longest = query_terms(query)[:1]
    rows = session.messages.order_by(*Message.IN_ORDER).values_list("pk", "content", "tool_calls")
    return next((pk for pk, text, calls in rows if has_all(index_terms(texts_of(text, calls)), longest)), None)


def _from(text: str, match: int) -> str:
    if match <= EXCERPT_LEAD:
        return text[:EXCERPT_LENGTH]
    start = max(text.find(" ", match - EXCERPT_LEAD, match) + 1, match - EXCERPT_LEAD)
    return "…" + text[start : start + EXCERPT_LENGTH]

from typing import Any

import msgspec
from django import template
from django.utils.html import format_html

from apps.core import jsontext
from apps.core.times import to_datetime
from apps.evaluation.sessions.transcript import Line
from apps.portal.sessions.matches import marked

SHOWN_CHARACTERS = 3_000
SHOWN_TOOL_CALLS = 12

register = template.Library()


@register.simple_tag(takes_context=True)
def shown(context: template.Context, text: str) -> str:
    """Trace text with the search's matches marked. Only its start, unless the whole message was asked for."""
    if context.get("whole") or len(text) <= SHOWN_CHARACTERS:
        return marked(text, context["query"])
    return format_html("{}…", marked(text[:SHOWN_CHARACTERS], context["query"]))


@register.filter
def shown_tool_calls(line: Line, whole: bool) -> list[dict[str, str]]:
    return line.tool_calls[: None if whole else SHOWN_TOOL_CALLS]


@register.filter
def is_cut(line: Line) -> bool:
    calls = line.tool_calls
    texts = [line.message.content, line.message.shadow, *(indented(text) for call in calls for text in call.values())]
    return len(calls) > SHOWN_TOOL_CALLS or max(map(len, texts)) > SHOWN_CHARACTERS


@register.filter
def indented(text: Any) -> str:
    """JSON laid out for reading; any other text as it is."""
    text = str(text)
    if not text.startswith(("{", "[")) or len(text) > SHOWN_CHARACTERS:
        return text
    try:
        jsontext.decode(text)  # Refuses deep nesting, whose indentation grows with the square of the depth.
        return msgspec.json.format(text)
    except jsontext.InvalidJSON, msgspec.DecodeError:
        return text


@register.filter
def clock(seconds: float) -> str:
    return f"{to_datetime(seconds):%H:%M}"

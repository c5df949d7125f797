"""For the pages that show a `Selection`."""

from typing import Any
from urllib.parse import urlencode

from django import template
from django.utils.html import format_html, format_html_join
from django.utils.safestring import mark_safe

from apps.portal.dashboard.selection import Selection, label_of
from apps.portal.sessions.address import failure_label

register = template.Library()
register.filter("failure_label", failure_label)


@register.filter
def dates(period: Any) -> str:
    return label_of(period.start, period.end)


@register.simple_tag
def in_place() -> str:
    """The attributes that make a link or a GET form change this page without a full load."""
    return mark_safe(
        'hx-boost="true" hx-target="#main" hx-select="#main" hx-swap="outerHTML show:none" hx-sync="#main:replace"'
    )


@register.simple_tag
def in_drawer(path: str, query: str, **more: Any) -> str:
    url = f"{path}?{'&'.join(filter(None, [query, urlencode(more)]))}"
    return format_html('href="{0}" hx-get="{0}" hx-target="#drawer" hx-sync="#drawer:replace"', url)


@register.simple_tag
def changed(view: Selection, **changes: Any) -> str:
    return view.url(**changes)


@register.simple_tag
def kept(view: Selection, *replaced: str) -> str:
    """Hidden fields for the parameters that a form does not set itself."""
    pairs = ((name, value) for name, values in view.query.lists() if name not in replaced for value in values)
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', pairs)

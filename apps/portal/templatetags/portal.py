from typing import Any

from django import template
from django.template.loader_tags import BLOCK_CONTEXT_KEY
from django.templatetags.static import static
from django.utils.html import format_html

from apps.portal import formats
from apps.portal.demo.marking import is_made_up
from apps.portal.navigation import Section, sections_of, settings_of
from apps.portal.preferences import THEMES
from apps.projects.models import Project
from apps.projects.services import may_create_projects

register = template.Library()

for name in ("ago", "day", "days", "moment", "number", "percent", "roughly", "signed", "words"):
    register.filter(name, getattr(formats, name))
register.filter("is_made_up", is_made_up)


@register.simple_tag
def icon(name: str) -> str:
    return format_html('<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name)


@register.simple_tag(takes_context=True)
def repeat_block(context: template.Context, name: str) -> str:
    """Django allows a block once in a template; a page's title is also its heading."""
    return context.render_context[BLOCK_CONTEXT_KEY].get_block(name).render(context)


@register.inclusion_tag("portal/_sidebar.html", takes_context=True)
def sidebar(context: template.Context) -> dict[str, Any]:
    request = context["request"]
    current = getattr(request, "project", None)
    return {
        "request": request,
        "current": current,
        "projects": Project.objects.visible_to(request.user),
        "may_create": may_create_projects(request.user),
        "sections": sections_of(current, request.path) if current else [],
        "themes": THEMES,
    }


@register.simple_tag(takes_context=True)
def settings_tabs(context: template.Context) -> list[Section]:
    request = context["request"]
    return settings_of(request.project, request.role, request.path)

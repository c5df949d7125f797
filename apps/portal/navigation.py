from dataclasses import dataclass

from django.urls import resolve, reverse

from apps.projects.access import needs_of
from apps.projects.models import Project, Role

SECTIONS = (
    ("dashboard", "Dashboard", "dashboard"),
    ("sessions", "Sessions", "sessions"),
    ("review", "Review", "review"),
    ("learnings", "Learnings", "learnings"),
    ("alerts", "Alerts", "bell"),
    ("sources", "Sources", "sources"),
    ("judge-settings", "Judge", "judge"),
)
SETTINGS = (("members", "Members"), ("api-keys", "API keys"), ("privacy", "Privacy"), ("audit-log", "Audit log"))


@dataclass
class Section:
    url: str
    label: str
    icon: str = ""
    is_current: bool = False


def sections_of(project: Project, path: str) -> list[Section]:
    """A page belongs to the section with the longest address that its own begins with."""
    sections = [Section(reverse(name, args=[project.slug]), label, icon) for name, label, icon in SECTIONS]
    settings = [reverse(name, args=[project.slug]) for name, _ in SETTINGS]
    sections.append(Section(settings[0], "Settings", "settings", is_current=path.startswith(tuple(settings))))
    if not sections[-1].is_current:
        containing = [section for section in sections if path.startswith(section.url)]
        max(containing, key=lambda section: len(section.url)).is_current = True
    return sections


def settings_of(project: Project, role: Role, path: str) -> list[Section]:
    """The tabs that this role may open."""
    urls = [(reverse(name, args=[project.slug]), label) for name, label in SETTINGS]
    return [
        Section(url, label, is_current=path.startswith(url))
        for url, label in urls
        if role.covers(needs_of(resolve(url).func).read)
    ]

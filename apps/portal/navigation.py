from dataclasses import dataclass

from django.urls import reverse

from apps.projects.models import Project

SECTIONS = (
    ("dashboard", "Dashboard", "dashboard"),
    ("sessions", "Sessions", "sessions"),
    ("review", "Review", "review"),
    ("learnings", "Learnings", "learnings"),
    ("alerts", "Alerts", "bell"),
    ("sources", "Sources", "sources"),
    ("judge-settings", "Judge", "judge"),
    ("api-keys", "API keys", "key"),
)


@dataclass
class Section:
    url: str
    label: str
    icon: str
    is_current: bool = False


def sections_of(project: Project, path: str) -> list[Section]:
    """A page belongs to the section with the longest address that its own begins with."""
    sections = [Section(reverse(name, args=[project.slug]), label, icon) for name, label, icon in SECTIONS]
    containing = [section for section in sections if path.startswith(section.url)]
    max(containing, key=lambda section: len(section.url)).is_current = True
    return sections

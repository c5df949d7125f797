from typing import Any

from django.db.models import Exists, OuterRef

from apps.connections.access import PACING
from apps.connections.models import Kind
from apps.connections.providers.base import RateLimited
from apps.conversations.models import Session, Turn
from apps.core.times import DAY, HOUR, MINUTE
from apps.imports.models import Cursor, Source, SourceState
from apps.operations.checks.finding import Finding, Findings
from apps.operations.wording import quoted
from apps.projects.models import Project

UNREAD_SECONDS = 30 * MINUTE
USUAL_SESSIONS = 20
"""A day's silence is a stall if the same day of the week before brought this many."""


def stalled_sources(project: Project, now: float, memory: dict[str, Any]) -> Findings:
    """A stall must show at two checks in a row, which gives a restarted server or a resumed source time to read."""
    found: Findings = {}
    active = Source.objects.filter(stream__project=project, state=SourceState.ACTIVE)
    for source in active.exclude(stream__connection__provider=Kind.FILE).select_related("stream__connection"):
        title = f"The source {quoted(str(source))} has stalled"
        refused = source.read_failures or source.read_code == RateLimited.code
        if refused and now - (source.last_read_at or source.activated_at or now) >= UNREAD_SECONDS:
            cause = "" if source.read_code in ("", PACING) else f" ({source.read_code.replace('_', ' ')})"
            detail = f"No read from {source.stream.connection.get_provider_display()} has worked for over half an hour"
            found[source.pk] = Finding(title, f"{detail}{cause}. Turnlight keeps trying.", {"silent": False})
        elif not _brought(source, now - DAY, now + DAY, 1):
            if _is_up_to_date(source, now) and _brought(source, now - 8 * DAY, now - 7 * DAY, USUAL_SESSIONS):
                detail = "It has brought no conversation for a day, unlike a week ago. Check the agent's tracing, "
                found[source.pk] = Finding(
                    title, detail + "and whether the source's records are being held.", {"silent": True}
                )
            elif project.incidents.filter(subject=source.pk, resolved_at=None, facts__silent=True).exists():
                found[source.pk] = None
    suspects = memory.get("stalled", [])
    memory["stalled"] = list(found)
    return {pk: finding if pk in suspects else None for pk, finding in found.items()}


def _brought(source: Source, start: float, end: float, least: int) -> bool:
    own = Exists(Turn.objects.filter(session=OuterRef("pk"), channel=source.pk))
    sessions = Session.objects.filter(own, project_id=source.project_id, dated_at__gte=start, dated_at__lt=end)
    return sessions[:least].count() == least


def _is_up_to_date(source: Source, now: float) -> bool:
    """While Turnlight itself is behind, as when it paces its reads, silence says nothing about the source."""
    behind = source.cursors.filter(kind=Cursor.Kind.LIVE, position__lt=now - HOUR).exists()
    return not behind and now - (source.activated_at or now) >= DAY

"""Opens and resolves incidents. Call these in the transaction that fences the project's watch."""

from apps.core.times import DAY, HOUR
from apps.operations.checks import drops
from apps.operations.checks.finding import Finding, Findings
from apps.operations.checks.shortfall import Course
from apps.operations.models import Incident, Kind
from apps.operations.notices.delivery import announce
from apps.operations.notices.notice import Notice
from apps.projects.models import Project

# How long the cause must stay away, so that flapping is one incident; and the words once it has.
_ENDINGS = {
    Kind.RULE: (7 * DAY, "It is no longer used, or no longer goes with lower success."),
    Kind.SOURCE: (6 * HOUR, "It is being read again, or is no longer active."),
    Kind.JUDGE: (6 * HOUR, "It gives verdicts again, or is no longer in use."),
    Kind.BUDGET: (DAY, "The budget has lasted a whole day."),
}


def record(project: Project, kind: Kind, findings: Findings, now: float) -> None:
    calm, resolution = _ENDINGS[kind]
    unresolved = {each.subject: each for each in project.incidents.filter(kind=kind, resolved_at=None)}
    for subject, incident in unresolved.items():
        cleared_at = None if subject in findings else incident.cleared_at or now
        if cleared_at != incident.cleared_at:
            incident.cleared_at = cleared_at
            incident.save(update_fields=["cleared_at"])
        elif cleared_at and now - cleared_at >= calm:
            _resolve(incident, resolution, now)
    for subject, finding in findings.items():
        if finding and subject not in unresolved:
            _open(project, kind, subject, finding, now)


def record_drop(project: Project, incident: Incident | None, course: Course, now: float) -> None:
    if incident and course.ending:
        _resolve(incident, drops.RESOLUTIONS[course.ending], now)
    if course.new:
        _open(project, Kind.DROP, course.new.first_day, drops.describe(course.new), now)


def _open(project: Project, kind: Kind, subject: int, finding: Finding, now: float) -> None:
    incident = project.incidents.create(
        kind=kind, subject=subject, title=finding.title, detail=finding.detail, facts=finding.facts, opened_at=now
    )
    announce(project, Notice(kind, incident.title, [incident.detail], incident.path, incident.pk, incident.facts))


def _resolve(incident: Incident, resolution: str, now: float) -> None:
    incident.resolved_at, incident.resolution = now, resolution
    incident.save(update_fields=["resolved_at", "resolution", "facts"])

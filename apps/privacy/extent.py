from dataclasses import dataclass

from django.db.models import Count, Q, QuerySet, Sum

from apps.conversations.models import Session, Turn


@dataclass(frozen=True)
class Extent:
    """What would go. Held and unmapped records are not counted: only the purge finds those."""

    sessions: int
    messages: int
    verdicts: int
    imported_records: int


def extent_of(sessions: QuerySet[Session]) -> Extent:
    totals = sessions.aggregate(
        sessions=Count("pk"), messages=Sum("message_count", default=0), verdicts=Count("pk", filter=Q(has_outcome=True))
    )
    imported = Turn.objects.filter(session__in=sessions, channel__isnull=False)
    return Extent(**totals, imported_records=imported.count())

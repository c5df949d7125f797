"""Links from a figure to the sessions behind it."""

from urllib.parse import urlencode

from django.urls import reverse

from apps.core.times import to_datetime
from apps.evaluation.figures.scope import Scope
from apps.evaluation.sessions.filters import to_label


def sessions_url(scope: Scope) -> str:
    """The list of a scope of whole UTC days. More filters are appended with `&`."""
    assert scope.start is not None and scope.end is not None
    query = {
        "from": to_datetime(scope.start).date(),
        "to": to_datetime(scope.end - 1).date(),
        "source": sorted(map(to_label, scope.sources or ())),
        "version": () if scope.version is None else to_label(scope.version),
    }
    return f"{reverse('sessions', args=[scope.project.slug])}?{urlencode(query, doseq=True)}"

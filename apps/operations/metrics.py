"""Prometheus metrics. All are read from the database, so any web process gives the same answer for the whole
installation. Each query reads a small table, or a bounded stretch of an index."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from django.conf import settings
from django.db import connection
from django.db.models import Count, QuerySet, Sum
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from apps.conversations.models import Hold, Judging, Session
from apps.core.models import Fault, Worker
from apps.imports.models import Source, SourceState
from apps.llm.models import Usage
from apps.operations.models import Delivery, Incident, Kind
from apps.projects.models import Project
from apps.search.models import Change
from apps.streams.models import PENDING_STATES, InboxRecord, State

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
MOST_COUNTED = 10_000
"""A backlog is counted up to this, which bounds the cost of a scrape."""

_CAPPED = f"Counted up to {MOST_COUNTED}."
_SOURCE = ("project", "source")


class Figures(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _server()
        yield from _sources()
        yield from _judging()
        yield from _alerts()


def exposition() -> bytes:
    return generate_latest(Figures())


def _server() -> Iterator[Metric]:
    yield _gauge("workers", "Worker processes with a recent heartbeat.", (), [(Worker.objects.alive().count(),)])
    faults = Fault.objects.values_list("work", "error", "count")
    yield _counter("background_faults", "Errors in background work.", ("work", "error"), faults)
    yield _gauge("database_bytes", "Size of the database.", (), [(_database_bytes(),)])
    changes = _backlog(Change.objects.all())
    yield _gauge("search_changes_waiting", f"Changes not yet in the search index. {_CAPPED}", (), [(changes,)])


def _sources() -> Iterator[Metric]:
    sources = Source.objects.exclude(state=SourceState.DRAFT).values_list("stream__project__slug", "pk")

    def column(name: str) -> list[tuple[Any, ...]]:
        return [row for row in sources.values_list("stream__project__slug", "pk", name) if row[-1] is not None]

    def records(*states: State) -> list[tuple[Any, ...]]:
        return [(*one, _backlog(InboxRecord.objects.filter(stream_id=one[1], state__in=states))) for one in sources]

    active = [(*labels, state == SourceState.ACTIVE) for *labels, state in column("state")]
    yield _gauge("source_active", "1 if collecting, 0 if paused or disabled.", _SOURCE, active)
    yield _gauge("source_messages", "Messages that the source has brought.", _SOURCE, column("messages"))
    yield _gauge("source_records_pending", f"Records not yet mapped. {_CAPPED}", _SOURCE, records(*PENDING_STATES))
    yield _gauge("source_records_held", f"Records held for a person. {_CAPPED}", _SOURCE, records(State.HELD))
    yield _gauge("source_read_failures", "Failed reads of the provider in a row.", _SOURCE, column("read_failures"))
    yield _gauge(
        "source_last_read_timestamp_seconds", "The last read of the provider.", _SOURCE, column("last_read_at")
    )


def _judging() -> Iterator[Metric]:
    def sessions(*conditions: Any, **values: Any) -> list[tuple[Any, ...]]:
        found = Session.objects.filter(*conditions, **values)
        return [(slug, _backlog(found.filter(project_id=pk))) for pk, slug in Project.objects.values_list("pk", "slug")]

    quiet_since = time.time() - settings.TURNLIGHT_QUIET_SECONDS
    waiting = sessions(judging=Judging.PENDING, hold=Hold.NONE, active_at__lte=quiet_since)
    yield _gauge("sessions_waiting", f"Quiet sessions that are not yet judged. {_CAPPED}", ("project",), waiting)
    failed = sessions(judging=Judging.FAILED)
    yield _gauge("sessions_failed", f"Sessions that the judge gave up on. {_CAPPED}", ("project",), failed)

    columns = {
        "calls": ("model_calls", "Calls to models."),
        "input_tokens": ("model_input_tokens", "Tokens sent to models."),
        "output_tokens": ("model_output_tokens", "Tokens that models wrote."),
    }
    usage = Usage.objects.values_list("project__slug", "purpose").annotate(*(Sum(name) for name in columns)).order_by()
    for place, (name, text) in enumerate(columns.values(), 2):
        yield _counter(name, text, ("project", "purpose"), [(*row[:2], row[place]) for row in usage])


def _alerts() -> Iterator[Metric]:
    counted = Incident.objects.filter(resolved_at=None).values_list("project__slug", "kind").annotate(Count("id"))
    found = {(slug, kind): count for slug, kind, count in counted.order_by()}
    slugs = Project.objects.values_list("slug", flat=True)
    incidents = [(slug, kind, found.get((slug, kind), 0)) for slug in slugs for kind in Kind.values]
    yield _gauge("incidents_open", "Incidents that are not resolved.", ("project", "kind"), incidents)
    waiting = _backlog(Delivery.objects.filter(due_at__isnull=False))
    yield _gauge("notices_waiting", f"Notices still to be delivered. {_CAPPED}", (), [(waiting,)])


def _backlog(rows: QuerySet[Any]) -> int:
    return rows.order_by().values("pk")[:MOST_COUNTED].count()


def _database_bytes() -> int:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        else:
            cursor.execute("SELECT pg_database_size(current_database())")
        return cursor.fetchone()[0]


def _gauge(name: str, text: str, labels: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> Metric:
    return _filled(GaugeMetricFamily(f"turnlight_{name}", text, labels=labels), rows)


def _counter(name: str, text: str, labels: tuple[str, ...], rows: Iterable[tuple[Any, ...]]) -> Metric:
    return _filled(CounterMetricFamily(f"turnlight_{name}", text, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Iterable[tuple[Any, ...]]) -> Metric:
    """Each row is the labels' values followed by the figure."""
    for *labels, value in rows:
        family.add_metric([str(label) for label in labels], float(value))
    return family

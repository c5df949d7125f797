"""Changes to a connection or stream that its lifecycle has a say in."""

from typing import Any

from django.db import transaction

from apps.connections import services as connections
from apps.connections.models import Connection
from apps.connections.providers.records import TrafficFilter
from apps.conversations.holds import release_sessions
from apps.core.errors import Conflict, check_revision
from apps.imports.lifecycle import require_activated, require_draft
from apps.imports.locking import changing
from apps.imports.models import Source, SourceState
from apps.imports.reading.plans import reopen_windows
from apps.streams.models import PENDING_STATES, InboxRecord, State, lock_stream
from apps.streams.services import select_traffic, set_filters

_DELETED_PER_TRANSACTION = 10_000


def source_of(connection: Connection) -> Source | None:
    return Source.objects.select_related("stream__connection").filter(stream__connection=connection).first()


def choose_traffic(
    connection: Connection, *, revision: int, external_project_id: str, filters: list[TrafficFilter]
) -> Source:
    """Create or change the stream of a connection that has not been activated. `revision` is the connection's."""
    check_revision("connection", given=revision, current=connection.revision)
    if source := source_of(connection):
        require_draft(source)
    external = connections.find_external_project(connection, external_project_id)
    with transaction.atomic():
        connection = connections.lock_connection(connection, revision=revision)
        if source := Source.objects.select_for_update(no_key=True).filter(pk=source.pk if source else 0).first():
            require_draft(source)
        stream = select_traffic(connection, external=external, filters=filters)
        stream.mappings.update(validated=False)
        connection.revision += 1
        connection.save(update_fields=["revision"])
        source = source or Source.objects.create(stream=stream)
        source.stream = stream
        connections.record_change(connection, "source.traffic_chosen", project=external.name, **_summary(filters))
    return source


def change_filters(source: Source, *, revision: int, stream_revision: int, filters: list[TrafficFilter]) -> Source:
    """Applies to what is read or received from now on."""
    with changing(source, revision=revision) as source:
        require_activated(source)
        check_revision("stream", given=stream_revision, current=lock_stream(source.pk).revision)
        set_filters(source.stream, filters)
        reopen_windows(source)
        connections.record_change(source.stream.connection, "source.filters_changed", **_summary(filters))
        source.revision += 1
    return source


def rotate_credentials(connection: Connection, **credentials: Any) -> Connection:
    """A source that was stopped by the old key carries on at once."""
    source = source_of(connection)
    external_project_id = source.stream.external_project_id if source else None
    connection = connections.rotate_credentials(connection, external_project_id=external_project_id, **credentials)
    if source:
        with changing(source) as source:
            source.next_read_at, source.read_failures, source.read_code, source.read_message = 0, 0, "", ""
            source.cursors.filter(due_at__isnull=False).update(due_at=0, failures=0)
    return connection


def deletion_warning(connection: Connection) -> str | None:
    """Records that were sent to Turnlight cannot be read again from anywhere."""
    unimported = InboxRecord.objects.filter(stream__connection=connection, state__in=[State.HELD, *PENDING_STATES])
    if connection.is_pulled or not (count := unimported.count()):
        return None
    return f"{count:,} held or pending records go with this source, and may be the only copy."


def delete_connection(connection: Connection, *, revision: int, lifecycle_revision: int | None = None) -> None:
    """Wipes the credentials, samples, mappings and stored records. Conversations and their verdicts stay."""
    with transaction.atomic():
        connections.lock_connection(connection, revision=revision)
        if source := source_of(connection):
            _stop_for_good(source, lifecycle_revision)
    if source:
        records = InboxRecord.objects.filter(stream_id=source.pk)
        while InboxRecord.objects.filter(pk__in=records.values("pk")[:_DELETED_PER_TRANSACTION]).delete()[0]:
            pass
    with transaction.atomic():
        # Rows are locked in the order that every other change takes them. The source may have been started again.
        Connection.objects.select_for_update(no_key=True).filter(pk=connection.pk).first()
        if source := source_of(connection):
            with changing(source):
                lock_stream(source.pk)
                release_sessions(source.project_id, channel=source.pk)
        connections.record_change(connection, "source.deleted")
        connection.delete()


def _summary(filters: list[TrafficFilter]) -> dict[str, list[str]]:
    """Without the values, which may be the ids of the agent's users."""
    return {"filters": [f"{each['path']} {each['op']}" for each in filters]}


def _stop_for_good(source: Source, lifecycle_revision: int | None) -> None:
    with changing(source) as source:
        if source.state == SourceState.DRAFT:
            return
        if lifecycle_revision is None:
            raise Conflict(
                "This source has been activated, so deleting it also needs its lifecycle_revision.",
                code="lifecycle_revision_required",
            )
        check_revision("source", given=lifecycle_revision, current=source.revision)
        source.state = SourceState.DISABLED
        release_sessions(source.project_id, channel=source.pk)

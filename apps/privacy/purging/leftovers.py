"""The copies that belong to no session and no record."""

import sqlite3
from contextlib import closing

from django.db import connection, transaction

from apps.evaluation.figures.rollups import refresh_rollups
from apps.imports.mapping.barred import identity_reader
from apps.imports.models import Source
from apps.operations.models import Delivery
from apps.streams.models import UNFINISHED, Sample, lock_stream
from apps.streams.sampling.evidence import screen

_WAIT_FOR_READERS_SECONDS = 1


def clear_leftovers(project_id: int) -> None:
    for source in Source.objects.filter(stream__project_id=project_id).select_related("stream"):
        _clear_samples(source)
    refresh_rollups(project_id)
    # A notice quotes failure types and learnings. Once it has been sent, only its kind is ever shown.
    done = Delivery.objects.filter(channel__project_id=project_id, due_at=None, notice__has_key="title")
    for pk, notice in done.values_list("pk", "notice"):
        Delivery.objects.filter(pk=pk).update(notice={"kind": notice["kind"]})


def clear_files() -> bool:
    """Empty SQLite's write-ahead log, which has old copies of pages. False if a reader still needs it."""
    if connection.vendor != "sqlite":
        return True
    # Writers wait meanwhile, so this takes a connection of its own that soon gives up.
    with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=_WAIT_FOR_READERS_SECONDS)) as database:
        return not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]


@transaction.atomic
def _clear_samples(source: Source) -> None:
    stream, reader = lock_stream(source.pk), identity_reader(source)
    stream.samples.filter(status__in=UNFINISHED).update(evidence=b"", lease_token=0)
    shown: set[str] = set()
    for sample in stream.samples.filter(status=Sample.Status.COMPLETE).iterator(1):
        if screen(sample, reader):
            sample.save(update_fields=["evidence", "example_ids", "buckets"])
        shown.update(sample.example_ids)
    for mapping in stream.mappings.exclude(example_ids=[]).only("example_ids"):
        if not shown.issuperset(mapping.example_ids):
            mapping.example_ids = [id for id in mapping.example_ids if id in shown]
            mapping.save(update_fields=["example_ids"])

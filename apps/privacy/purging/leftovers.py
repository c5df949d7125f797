"""The copies that belong to no session and no record."""

import time

from django.db import transaction
from django.db.models import Exists, OuterRef

from apps.conversations.models import DirtyDay
from apps.core.times import to_datetime
from apps.evaluation.models import Rollup
from apps.imports.mapping.barred import identity_reader
from apps.imports.models import Source
from apps.operations.models import Delivery
from apps.projects.services import lock_project
from apps.streams.models import UNFINISHED, Sample, Upload, lock_stream
from apps.streams.sampling.evidence import screen
from apps.streams.sampling.services import wipe_sample
from apps.streams.screening import ERASED_NAME, erased_file_names


def clear_leftovers(project_id: int, *, cutoff: float | None) -> None:
    for source in Source.objects.filter(stream__project_id=project_id).select_related("stream"):
        _clear_samples(source)
    uploads = Upload.objects.filter(stream__project_id=project_id)
    uploads.filter(name__in=erased_file_names(project_id, uploads.values_list("name", flat=True))).update(
        name=ERASED_NAME
    )
    if cutoff:
        uploads.filter(created_at__lt=to_datetime(cutoff)).update(name="(expired)")
    _drop_void_rollups(project_id)
    # A notice quotes failure types and learnings. Once it has been sent, only its kind is ever shown.
    done = Delivery.objects.filter(channel__project_id=project_id, due_at=None, notice__has_key="title")
    for pk, notice in done.values_list("pk", "notice"):
        Delivery.objects.filter(pk=pk).update(notice={"kind": notice["kind"]})


@transaction.atomic
def _drop_void_rollups(project_id: int) -> None:
    """They name sources, versions and failure types, and a day that is still being written to is not counted again."""
    lock_project(project_id)
    part = {name: OuterRef(name) for name in ("project", "day", "has_outcome")}
    Rollup.objects.filter(Exists(DirtyDay.objects.filter(**part)), project_id=project_id).delete()


@transaction.atomic
def _clear_samples(source: Source) -> None:
    stream, reader = lock_stream(source.pk), identity_reader(source)
    stream.samples.filter(status__in=UNFINISHED).update(evidence=b"", lease_token=0)
    for id in stream.samples.filter(expires_at__lte=time.time()).values_list("pk", flat=True):
        wipe_sample(id)
    shown: set[str] = set()
    for sample in stream.samples.filter(status=Sample.Status.COMPLETE).iterator(1):
        if screen(sample, reader):
            sample.save(update_fields=["evidence", "example_ids", "buckets"])
        shown.update(sample.example_ids)
    for mapping in stream.mappings.exclude(example_ids=[]).only("example_ids"):
        if not shown.issuperset(mapping.example_ids):
            mapping.example_ids = [id for id in mapping.example_ids if id in shown]
            mapping.save(update_fields=["example_ids"])

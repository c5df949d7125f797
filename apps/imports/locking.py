from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction

from apps.core.background import wake
from apps.core.errors import NotFound, check_revision
from apps.imports.models import Source


@contextmanager
def changing(source: Source, *, revision: int | None = None) -> Iterator[Source]:
    """A transaction on the source as it is now, saved at the end. `revision`, if given, must be current.

    A worker's lease is called off, so nothing that it began under the old state is stored.
    """
    with transaction.atomic():
        rows = Source.objects.select_related("stream__connection").select_for_update(of=["self"], no_key=True)
        if not (current := rows.filter(pk=source.pk).first()):
            raise NotFound("This source has been deleted.")
        if revision is not None:
            check_revision("source", given=revision, current=current.revision)
        current.lease_token, current.lease_until = 0, 0
        yield current
        current.save()
        wake()

"""Takes a project's purge through its stages."""

import time
from contextlib import suppress

from django.db import transaction
from django.db.models import QuerySet

from apps.conversations.barring import bar_of
from apps.core.background import time_slice, wake
from apps.core.errors import NotFound
from apps.core.leases import Lease, LeaseLost, claim, holding, unleased
from apps.core.times import DAY, day_of
from apps.imports.models import Source
from apps.privacy.models import Erasure, Purge
from apps.privacy.purging import files
from apps.privacy.purging.leftovers import clear_leftovers
from apps.privacy.purging.records import purge_some_records
from apps.privacy.purging.sessions import erase_some_sessions, expire_some_sessions
from apps.projects.services import lock_project
from apps.search import purging as index

RETRY_SECONDS = 5
REWRITE_LEASE_SECONDS = 120
REST_PER_SECOND_OF_REWRITE = 10
"""Beyond the first second, so that one erasure after another cannot keep writers waiting."""

Stage, Step = Purge.Stage, Erasure.Step

_PLACE = ("stage", "cutoff", "stream_id", "after_trace", "has_removed")


def request_purge(project_id: int) -> None:
    """Call under the project's lock."""
    if not Purge.objects.filter(pk=project_id).update(due_at=time.time()):
        Purge.objects.create(project_id=project_id, due_at=time.time())
    wake()


def due_purges() -> list[int]:
    return list(_due().filter(unleased()).values_list("pk", flat=True))


def run_purge(project_id: int) -> None:
    if lease := claim(_due(), project_id):
        with holding(lease):
            run = _Pass(lease)
            for _ in time_slice():
                if not run.step():
                    return


def _due() -> QuerySet[Purge]:
    return Purge.objects.filter(due_at__lte=(now := time.time()), rests_until__lte=now)


class _Pass:
    def __init__(self, lease: Lease) -> None:
        if (purge := Purge.objects.filter(pk=lease.pk).first()) is None:
            raise LeaseLost
        self.lease, self.purge, self.project_id = lease, purge, lease.pk
        self.row, self.rest = Purge.objects.filter(pk=lease.pk), 0.0
        self.erasures = Erasure.objects.filter(project_id=lease.pk)

    def step(self) -> bool:
        """False when there is nothing more to do for now."""
        purge = self.purge
        if purge.stage == Stage.SESSIONS or self.erasures.filter(step=Step.SESSIONS).exists():
            self._delete_sessions()
        elif purge.stage == Stage.RECORDS:
            self._search_records()
        elif not purge.has_removed:
            self._finish()
            return False
        elif purge.stage == Stage.LEFTOVERS:
            with suppress(NotFound):  # A source was deleted meanwhile.
                clear_leftovers(self.project_id, cutoff=purge.cutoff)
                self._reach(Stage.INDEX)
        elif purge.stage in (Stage.INDEX, Stage.MERGE):
            self._purge_index()
        elif purge.stage == Stage.FILE:
            self._rewrite_file()
        elif files.empty_log():
            self._finish()
            return False
        else:
            self.row.update(rests_until=time.time() + RETRY_SECONDS)
            return False
        return True

    @transaction.atomic
    def _delete_sessions(self) -> None:
        """An erasure's sessions go first at any stage. The rest of it waits for the next pass to begin."""
        lock_project(self.project_id)
        purge, cutoff = self.purge, self._cutoff()
        if erasure := self.erasures.filter(step=Step.SESSIONS).last():
            erase_some_sessions(erasure)
        elif purge.stage == Stage.SESSIONS and cutoff and expire_some_sessions(self.project_id, cutoff):
            purge.has_removed = True
        elif purge.stage == Stage.SESSIONS:
            purge.has_removed |= bool(self.erasures.filter(step=Step.WAITING).update(step=Step.PURGING))
            purge.stage, purge.cutoff, purge.stream_id, purge.after_trace = Stage.RECORDS, cutoff, 0, None
        self._reach(purge.stage)

    def _search_records(self) -> None:
        purge, erasing = self.purge, self.erasures.filter(step=Step.PURGING).exists()
        sources = Source.objects.filter(stream__project_id=self.project_id, pk__gte=purge.stream_id)
        if not (source := sources.select_related("stream").first()) or not (erasing or purge.cutoff):
            self._reach(Stage.LEFTOVERS)
            return
        with suppress(NotFound):
            after = purge.after_trace if source.pk == purge.stream_id else None
            purge.after_trace, removed = purge_some_records(source, after=after, erasing=erasing)
            purge.stream_id = source.pk + (purge.after_trace is None)
            purge.has_removed |= removed
        self._reach(Stage.RECORDS)

    @transaction.atomic
    def _purge_index(self) -> None:
        if self.purge.stage == Stage.INDEX:
            self._reach(Stage.MERGE if index.start_purge() else Stage.INDEX)
        else:
            self._reach(Stage.FILE if index.continue_purge() else Stage.MERGE)

    def _rewrite_file(self) -> None:
        if files.is_quick_to_rewrite():
            # The lease cannot be renewed meanwhile.
            self.row.update(lease_until=(started := time.time()) + REWRITE_LEASE_SECONDS)
            files.rewrite()
            self.rest = max(0, time.time() - started - 1) * REST_PER_SECOND_OF_REWRITE
        self._reach(Stage.LOG)

    @transaction.atomic
    def _finish(self) -> None:
        lock_project(self.project_id)
        purge, now, cutoff = self.purge, time.time(), self._cutoff()
        self.erasures.filter(step=Step.PURGING).update(step=Step.COMPLETE, finished_at=now)
        again = cutoff != purge.cutoff or self.erasures.exclude(step=Step.COMPLETE).exists()
        due_at = now if again else (day_of(now) + 1) * DAY if cutoff else None
        self.row.update(due_at=due_at, finished_at=now, rests_until=now + self.rest)
        purge.has_removed = False
        self._reach(Stage.SESSIONS)
        wake()

    @transaction.atomic(savepoint=False)
    def _reach(self, stage: str) -> None:
        self.lease.fence()
        self.purge.stage = stage
        self.purge.save(update_fields=_PLACE)

    def _cutoff(self) -> float | None:
        return bar.cutoff if (bar := bar_of(self.project_id)) and bar.cutoff > 0 else None

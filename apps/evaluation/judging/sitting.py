"""One holder of a session's lease, and the session as that holder read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from django.db import IntegrityError, connection, transaction
from django.db.models import Q

from apps.conversations.models import Learning, RemovalEpoch, Session
from apps.core.leases import Lease, LeaseLost, claim
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judges.learnings import Use, find_uses
from apps.evaluation.judges.transcript import Line, read_lines
from apps.evaluation.judging.attempts import ATTEMPT_FIELDS, note_success
from apps.evaluation.models import Assessment, LearningStatus
from apps.projects.services import lock_project


class SessionChanged(Exception):
    """The judge's answer is about messages that the session no longer has, or no longer ends with."""


def claim_session(project_id: int, session_id: int, condition: Q | None = None) -> Lease | None:
    try:
        with transaction.atomic():
            Assessment.objects.bulk_create([Assessment(pk=session_id, project_id=project_id)], ignore_conflicts=True)
            return claim(Assessment.objects.filter(condition or Q()), session_id)
    except IntegrityError:
        return None  # The session has just been deleted.


class Sitting:
    def __init__(self, bench: Bench, lease: Lease) -> None:
        self.bench, self._lease = bench, lease
        found = Session.objects.select_related("assessment", "outcome__judge").filter(pk=lease.pk).first()
        if found is None:
            raise LeaseLost
        self.session, self.assessment = found, found.assessment
        self.outcome = found.outcome if found.has_outcome else None
        self.snapshot: str = ""
        self.gc_epoch: int | None = None
        self._catch_up()

    def forget_unsaved(self) -> None:
        self.assessment = Assessment.objects.filter(pk=self.session.pk).first() or self.assessment
        self._catch_up()

    def _catch_up(self) -> None:
        if self.assessment.revision != self.session.revision:
            note_success(self.assessment)
            self.assessment.revision, self.assessment.learning_status = self.session.revision, LearningStatus.SKIPPED

    @cached_property
    def lines(self) -> list[Line]:
        """Read after the revision, so a change in between fails `storing` like any later one."""
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                epoch = f"SELECT coalesce(max(epoch), 0) FROM {RemovalEpoch._meta.db_table} WHERE project_id = %s"
                cursor.execute(f"SELECT pg_current_snapshot()::text, ({epoch})", [self.session.project_id])
                self.snapshot, self.gc_epoch = cursor.fetchone()
        if not (lines := read_lines(self.session.pk)):
            raise SessionChanged
        return lines

    @cached_property
    def uses(self) -> tuple[list[Use], list[Learning]]:
        return find_uses(self.lines)

    @contextmanager
    def storing(self, *, last: bool = False) -> Iterator[None]:
        """A transaction that also saves the assessment. It needs our lease, and the session as we read it."""
        with transaction.atomic():
            lock_project(self.session.project_id)
            self._lease.fence()
            now = Session.objects.filter(pk=self.session.pk).values_list("revision", "reported", "judging").get()
            if now[0] != self.session.revision:
                raise SessionChanged
            _, self.session.reported, self.session.judging = now
            yield
            self.assessment.save(
                update_fields=[*ATTEMPT_FIELDS, "revision", "follow_up", "learning_status", "learning_note"]
            )
            if last:
                self._lease.release()

import time

from django.db import models

WORKER_SILENCE_SECONDS = 30


class Leased(models.Model):
    """A row of due work that one worker at a time holds. See `leases`."""

    lease_token = models.BigIntegerField(default=0, db_default=0, editable=False)
    lease_until = models.FloatField(default=0, db_default=0, editable=False)

    class Meta:
        abstract = True


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> WorkerQuerySet:
        return self.filter(seen_at__gt=time.time() - WORKER_SILENCE_SECONDS)


class Worker(models.Model):
    """A worker process, as of its last heartbeat."""

    name = models.CharField(max_length=300, unique=True)
    started_at = models.FloatField()
    seen_at = models.FloatField()

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name


class Fault(models.Model):
    """An unexpected error in background work. Only its type is kept, since its message may quote a trace."""

    work = models.CharField(max_length=200)
    error = models.CharField(max_length=200)
    count = models.PositiveIntegerField(default=1)
    last_at = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["work", "error"], name="one_fault_per_kind")]

    def __str__(self) -> str:
        return f"{self.error} in {self.work}"


class Installation(models.Model):
    """One row, which tells every process the keys that it must have. See `keys`."""

    secret_fingerprint = models.CharField(max_length=64)
    encryption_fingerprint = models.CharField(max_length=64, help_text="That of the key which encrypts new secrets.")
    rotated_at = models.FloatField(null=True, blank=True, help_text="When the encryption key last changed.")

    def __str__(self) -> str:
        return "Keys in use"

"""One worker at a time on a row of due work, and another soon after that one dies."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import Q, QuerySet

LEASE_SECONDS = 15
CRASH_DELAY_SECONDS = 30


class LeaseLost(Exception):
    """Another worker holds the row now, or the work was called off."""


class Lease:
    def __init__(self, rows: QuerySet[Any], pk: Any, token: int) -> None:
        self.pk = pk
        self._is_released = False
        self._row = rows.model._base_manager.filter(pk=pk, lease_token=token)

    def fence(self) -> None:
        """Call inside the transaction that stores the work. Locks the row and extends the lease."""
        if not self._row.update(lease_until=time.time() + LEASE_SECONDS):
            raise LeaseLost

    def release(self, *, delay: float = 0) -> None:
        """The transaction that stores the last of the work may call this, which saves a commit."""
        if not self._is_released:
            self._row.update(lease_token=0, lease_until=time.time() + delay if delay else 0)
            transaction.on_commit(lambda: setattr(self, "_is_released", True))


def unleased() -> Q:
    return Q(lease_until__lte=time.time())


def claim(rows: QuerySet[Any], pk: Any) -> Lease | None:
    """Take the `Leased` row, if it is among `rows` and nobody holds it."""
    token = secrets.randbits(62) + 1
    taken = rows.filter(unleased(), pk=pk).update(lease_token=token, lease_until=time.time() + LEASE_SECONDS)
    return Lease(rows, pk, token) if taken else None


@contextmanager
def holding(lease: Lease) -> Iterator[Lease]:
    """Keep the lease alive while the block runs. Losing it ends the block quietly; a crash postpones the row."""
    finished = threading.Event()
    threading.Thread(target=_renew, args=(lease, finished), daemon=True).start()
    delay = CRASH_DELAY_SECONDS
    try:
        with suppress(LeaseLost):
            yield lease
        delay = 0
    except KeyboardInterrupt:
        delay = 0
        raise
    finally:
        finished.set()
        lease.release(delay=delay)


def _renew(lease: Lease, finished: threading.Event) -> None:
    while not finished.wait(LEASE_SECONDS / 4):
        with suppress(DatabaseError, LeaseLost):
            lease.fence()
        connection.close()

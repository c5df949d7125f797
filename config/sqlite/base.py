"""Django's SQLite backend, with a queue for this process's transactions.

SQLite has none: a writer that finds the database locked sleeps for up to 100 ms at a time. Among many threads the lock
then stands idle while they all sleep.
"""

import threading

from django.db.backends.sqlite3 import base

PATIENCE_SECONDS = 5
"""After this long a thread leaves the queue, and waits on SQLite's own lock and timeout."""

_turn = threading.Lock()


class DatabaseWrapper(base.DatabaseWrapper):
    _has_turn = False

    def _start_transaction_under_autocommit(self) -> None:
        self._has_turn = _turn.acquire(timeout=PATIENCE_SECONDS)
        try:
            super()._start_transaction_under_autocommit()  # type: ignore[misc]
        except BaseException:
            self._end_turn()
            raise

    def _set_autocommit(self, autocommit: bool) -> None:
        """The last step of a transaction, however it ended."""
        self._end_turn()
        super()._set_autocommit(autocommit)  # type: ignore[misc]

    def _close(self) -> None:
        try:
            super()._close()  # type: ignore[misc]
        finally:
            self._end_turn()

    def _end_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            _turn.release()

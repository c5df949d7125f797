"""How many calls a model is given at once, by this process.

A server with one slot queues the rest, and their wait counts against the timeout. So the limit starts at one, and
follows what the answers' times say the server can finish within half the timeout.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from apps.llm.errors import Timeout
from apps.llm.values import Model

GROWTH = 3
"""The most that one answer adds, so that one short call cannot let a crowd of long ones in."""

_free_calls = threading.Semaphore(settings.TURNLIGHT_JUDGE_CALLS)


class Pace:
    def __init__(self) -> None:
        self.limit = 1
        self._seated = self._calls = 0
        self._lock = threading.Lock()

    @property
    def seats(self) -> int:
        return settings.TURNLIGHT_JUDGE_THREADS if self.limit == settings.TURNLIGHT_JUDGE_CALLS else self.limit

    @contextmanager
    def seat(self) -> Iterator[bool]:
        """For background work, which goes ahead only if this gives True. It never waits."""
        with self._lock:
            taken = self._seated < self.seats
            self._seated += taken
        try:
            yield taken
        finally:
            with self._lock:
                self._seated -= taken

    @contextmanager
    def timing(self, timeout: float) -> Iterator[None]:
        """Wrap each call. Failures other than a timeout are often instant, and say nothing of the server's speed."""
        _free_calls.acquire()
        with self._lock:
            self._calls += 1
            depth = self._calls
        started = time.monotonic()
        try:
            yield
        except Timeout:
            self._adjust(depth // 2)
            raise
        else:
            # At worst the server took these `depth` calls in turn.
            self._adjust(round(depth * timeout / 2 / max(time.monotonic() - started, 1e-3)))
        finally:
            with self._lock:
                self._calls -= 1
            _free_calls.release()

    def _adjust(self, fitting: int) -> None:
        with self._lock:
            self.limit = max(1, min(fitting, self.limit + GROWTH, settings.TURNLIGHT_JUDGE_CALLS))


_paces: dict[tuple[str, str], Pace] = {}


def pace_of(model: Model) -> Pace:
    return _paces.setdefault((model.base_url, model.name), Pace())

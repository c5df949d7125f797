"""A worker: a pool of threads for each lane, and a sweep every second."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.db import DatabaseError, close_old_connections
from huey.consumer import Consumer

from apps.core.background import Lane, queue, stopping, sweep
from apps.core.models import Worker
from apps.core.times import DAY

logger = logging.getLogger(__name__)

SWEEP_SECONDS = 1
HEARTBEAT_SECONDS = 10
GRACE_SECONDS = 20


@contextmanager
def working() -> Iterator[None]:
    """Work while the block runs, then let running tasks finish. A signal sets `stopping`; one after the block kills."""
    threads = {Lane.LOCAL: 3, Lane.PROVIDERS: 4, Lane.MODELS: settings.TURNLIGHT_JUDGE_THREADS}
    consumers = [
        Consumer(
            queue(lane).huey,
            workers=count,
            periodic=False,
            scheduler_interval=60,
            initial_delay=0.02,
            backoff=1.2,
            max_delay=0.03 * count,
        )
        for lane, count in threads.items()
    ]
    for consumer in consumers:
        consumer.start()
    _on_signals(lambda *_: stopping.set())
    sweeper = threading.Thread(target=_keep_sweeping, daemon=True)
    sweeper.start()
    try:
        yield
    finally:
        stopping.set()
        _on_signals(signal.SIG_DFL)
        for consumer in consumers:
            consumer.stop_flag.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for thread in (sweeper, *(thread for consumer in consumers for _, thread in consumer.worker_threads)):
            thread.join(max(0, deadline - time.monotonic()))


def _keep_sweeping() -> None:
    name, started_at, beat_at = f"{socket.gethostname()}:{os.getpid()}", time.time(), 0.0
    while not stopping.is_set():
        try:
            if time.time() - beat_at >= HEARTBEAT_SECONDS:
                beat_at = time.time()
                Worker.objects.update_or_create(name=name, defaults={"started_at": started_at, "seen_at": beat_at})
            sweep()
        except Exception:
            logger.exception("The sweep failed; it will be tried again")
        close_old_connections()
        stopping.wait(SWEEP_SECONDS)
    with suppress(DatabaseError):
        (Worker.objects.filter(name=name) | Worker.objects.filter(seen_at__lt=time.time() - DAY)).delete()


def _on_signals(handler: Callable[..., object] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handler)

"""Background work. The database says what is due; the queues only wake a worker up.

An app registers work in its `tasks` module. A task may be delivered twice or not at all, so it claims its own row,
and every sweep queues whatever is still due.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection, transaction
from django.db.models import F
from django.utils.module_loading import autodiscover_modules
from huey import Huey, PostgresHuey, SqliteHuey

from apps.core.models import Fault

logger = logging.getLogger(__name__)

SLICE_SECONDS = 10

stopping = threading.Event()
"""Set when the worker has been asked to stop."""


class Lane(StrEnum):
    """Work that waits on other servers has threads of its own, so that it never holds up the rest."""

    LOCAL = "local"
    PROVIDERS = "providers"
    MODELS = "models"


@dataclass(frozen=True)
class Work:
    name: str
    lane: Lane
    due: Callable[[], Iterable[Any]]
    """The ids that are ready to run. It must stop listing one that is held, finished or postponed."""

    run: Callable[[Any], object]


_registered: dict[str, Work] = {}


def register(run: Callable[[Any], object], *, due: Callable[[], Iterable[Any]], lane: Lane) -> None:
    name = f"{run.__module__}.{run.__name__}"
    _registered[name] = Work(name, lane, due, run)


@cache
def all_work() -> dict[str, Work]:
    autodiscover_modules("tasks")
    return _registered


def wake() -> None:
    """Have a worker look for due work as soon as this transaction commits."""
    transaction.on_commit(_queue_sweep, robust=True)


def time_slice() -> Iterable[None]:
    """Loop over this to do steps of long work; it ends in time for other work to have a turn, or to stop."""
    deadline = time.monotonic() + SLICE_SECONDS
    while time.monotonic() < deadline and not stopping.is_set():
        yield
    wake()


def run_due_work(*lanes: Lane) -> None:
    """Do here and now, without a worker, everything that is due in these lanes (by default, in all)."""
    chosen = [work for work in all_work().values() if not lanes or work.lane in lanes]
    while due := [(work, key) for work in chosen for key in work.due()]:
        for work, key in due:
            work.run(key)


def sweep() -> None:
    # A lane that still has a backlog is skipped, so that waiting work is not queued over and over.
    idle = {lane for lane in Lane if not queue(lane).huey.pending_count()}
    for work in all_work().values():
        if work.lane in idle:
            for key in _guarded(work.name, lambda work=work: list(work.due())) or ():  # type: ignore[misc]
                queue(work.lane).deliver(work.name, key)


class Queue:
    def __init__(self, huey: Huey) -> None:
        self.huey = huey
        self.deliver = huey.task(name="deliver")(_deliver)
        self.sweep = huey.task(name="sweep")(sweep)


@cache
def queue(lane: Lane) -> Queue:
    if connection.vendor == "sqlite":
        filename = str(settings.TURNLIGHT_HOME / "queue.db")
        return Queue(SqliteHuey(lane.value, filename=filename, timeout=30, fsync=False, results=False))
    parameters = connection.get_connection_params()
    parameters = {name: value for name, value in parameters.items() if name not in ("context", "cursor_factory")}
    parameters["options"] = f"{parameters.get('options', '')} -c synchronous_commit=off"
    return Queue(PostgresHuey(lane.value, blocking=False, create_tables=False, results=False, **parameters))


def _queue_sweep() -> None:
    local = queue(Lane.LOCAL)
    if not local.huey.pending_count():
        local.sweep()


def _deliver(name: str, key: Any) -> None:
    if (work := all_work().get(name)) and not stopping.is_set():
        _guarded(name, lambda: work.run(key))


def _guarded(name: str, action: Callable[[], Any]) -> Any:
    try:
        return action()
    except Exception as error:
        logger.exception("%s failed; it will be tried again", name)
        close_old_connections()
        with suppress(DatabaseError):
            Fault.objects.update_or_create(
                work=name,
                error=type(error).__name__,
                defaults={"count": F("count") + 1, "last_at": time.time()},
                create_defaults={"last_at": time.time()},
            )
        return None
    finally:
        close_old_connections()

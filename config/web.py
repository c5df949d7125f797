"""The web server: granian, which serves from a child of the calling process."""

import gc
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

GRACE_SECONDS = 20


def serve_web(address: str, port: int) -> None:
    """Until a signal arrives, and running requests have finished. If the child dies, this exits with status 1."""
    server = Granian(
        "config.wsgi:application",
        address=address,
        port=port,
        interface=Interfaces.WSGI,
        blocking_threads=8,
        backpressure=256,
        websockets=False,
        workers_kill_timeout=GRACE_SECONDS,
        log_level=LogLevels.error,
    )
    # Granian takes a hang-up as an order to reload, and would outlive its terminal.
    server.on_startup(lambda: signal.signal(signal.SIGHUP, server.signal_handler_interrupt))
    server.serve(target_loader=_load_application, wrap_loader=False)


def _load_application() -> Callable[..., Any]:
    # A terminal signals the parent too, which passes that on as SIGTERM. Of two signals at once, another thread may
    # take both, and the main one would sleep through them.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGHUP})
    from config.wsgi import application

    import_module("config.urls")
    # What is loaded now stays for good, so a full collection need not search it.
    gc.freeze()
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    return application


def _stop_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.kill(os.getpid(), signal.SIGKILL)

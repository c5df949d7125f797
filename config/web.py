"""The web process of `turnlight serve`: granian, for as long as its parent lives."""

import os
import signal
import sys
import threading
import time

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

GRACE_SECONDS = 20


def stop_with_parent() -> None:
    """Standard input is a pipe from the parent, so it closes however the parent ends."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE_SECONDS + 2)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=stop_with_parent, daemon=True).start()
    Granian(
        "config.wsgi:application",
        address=sys.argv[1],
        port=int(sys.argv[2]),
        interface=Interfaces.WSGI,
        blocking_threads=8,
        backpressure=256,
        websockets=False,
        workers_kill_timeout=GRACE_SECONDS,
        log_level=LogLevels.error,
    ).serve()

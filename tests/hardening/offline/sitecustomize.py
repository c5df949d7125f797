"""On PYTHONPATH, keeps a Python process from looking up a name or connecting to any port but those in ONLY_PORTS."""

import os
import sys

_ALLOWED = {("127.0.0.1", int(port)) for port in os.environ["ONLY_PORTS"].split(",")}


def _refuse_others(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        place = arguments[:2]
    elif event == "socket.connect" and arguments[1] not in _ALLOWED:
        place = arguments[1]
    else:
        return
    print(f"Tried to reach {place}", file=sys.stderr, flush=True)
    raise PermissionError(place)


sys.addaudithook(_refuse_others)

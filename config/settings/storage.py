"""The database, and the keys that protect what is in it."""

import os
import socket
from typing import Any

from config.keys import WrongKey, new_secret_key, read_keys
from config.settings.environment import TURNLIGHT_HOME, env

# Keys that the environment does not give are in files, which `apps.core.keys` makes for a new database and no other.
TURNLIGHT_SECRET_KEY = env.str("TURNLIGHT_SECRET_KEY", "")
TURNLIGHT_ENCRYPTION_KEYS = env.str("TURNLIGHT_ENCRYPTION_KEYS", "").replace(",", " ").split()
try:
    SECRET_KEY = TURNLIGHT_SECRET_KEY or next(iter(read_keys(TURNLIGHT_HOME / "secret.key")), None) or new_secret_key()
except WrongKey as _error:
    raise SystemExit(str(_error)) from None

TURNLIGHT_METRICS_TOKEN = env.str("TURNLIGHT_METRICS_TOKEN", "")

_database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "config.sqlite", "NAME": TURNLIGHT_HOME / "turnlight.db"}
)
if "sqlite" in _database["ENGINE"]:
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # The page cache is for each thread's connection, so it stays small. Erased text must not linger in
        # freed pages.
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-8192; "
            "PRAGMA wal_autocheckpoint=10000; PRAGMA secure_delete=ON"
        ),
    }
else:
    _database["ENGINE"] = "config.postgresql"
    _database["OPTIONS"] = {
        "application_name": f"turnlight:{os.getpid()}@{socket.gethostname()}",
        "connect_timeout": 5,
        # Each side notices within a minute that the other's machine has gone, which frees its locks. By default that
        # takes two hours.
        "keepalives_idle": 20,
        "keepalives_interval": 5,
        "keepalives_count": 4,
        "options": (
            "-c tcp_keepalives_idle=20 -c tcp_keepalives_interval=5 -c tcp_keepalives_count=4 "
            # The planner's defaults suit reports on spinning disks: it compiles queries, and prefers whole tables.
            "-c jit=off -c random_page_cost=1.1"
        ),
        **_database.get("OPTIONS", {}),
        # The pool doubles its wait between attempts until it gives up, and starts afresh when a connection is wanted.
        "pool": {
            "min_size": 1,
            "max_size": env.int("TURNLIGHT_DATABASE_CONNECTIONS", 16, least=1),
            "reconnect_timeout": 1,
        },
    }
DATABASES = {"default": _database}

"""The database, and the keys that protect what is in it."""

from typing import Any

from config.keys import stored_key
from config.settings.environment import TURNLIGHT_HOME, env

SECRET_KEY = env.str("TURNLIGHT_SECRET_KEY", "") or stored_key(TURNLIGHT_HOME / "secret.key")
TURNLIGHT_ENCRYPTION_KEYS = env.list("TURNLIGHT_ENCRYPTION_KEYS", default=[]) or [
    stored_key(TURNLIGHT_HOME / "encryption.key")
]

_database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": TURNLIGHT_HOME / "turnlight.db"}
)
if "sqlite" in _database["ENGINE"]:
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # The page cache is for each thread's connection, so it stays small.
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-8192; PRAGMA wal_autocheckpoint=10000"
        ),
    }
else:
    _database["CONN_HEALTH_CHECKS"] = True
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 16}
DATABASES = {"default": _database}

"""Tells a full disk, a database that is away and a missing key from faults of our own, and says so."""

import errno
import sqlite3
from typing import NamedTuple

from django import db

from config.keys import WrongKey

RETRY_SECONDS = 5


class Outage(NamedTuple):
    code: str
    message: str


FULL = Outage("storage_full", "The server's disk is full or cannot be written to.")
BUSY = Outage("database_busy", "The database is too busy to answer.")
DOWN = Outage("database_unavailable", "The database cannot be reached.")
DAMAGED = Outage("database_damaged", "The database is damaged, and must be restored from a backup.")
KEYLESS = Outage("wrong_key", "This server does not have the keys that its database needs.")

_SQLITE = {
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: FULL,
    sqlite3.SQLITE_READONLY: FULL,
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_CANTOPEN: DOWN,
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_NOTADB: DAMAGED,
}
# By SQLSTATE, or by its class.
_POSTGRESQL = {"53100": FULL, "58030": FULL, "25006": FULL, "53": BUSY, "40": BUSY, "55P03": BUSY, "57014": BUSY}
_POSTGRESQL |= {"08": DOWN, "57": DOWN, "XX001": DAMAGED, "XX002": DAMAGED}


def outage_of(error: BaseException | None) -> Outage | None:
    if isinstance(error, WrongKey):
        return KEYLESS
    if isinstance(error, OSError):
        return FULL if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    if isinstance(error, db.Error):
        # Django wraps the driver's error, and in places wraps it again.
        return outage_of(error.__cause__ or error.__context__)
    if code := getattr(error, "sqlite_errorcode", None):
        return _SQLITE.get(code & 0xFF)
    if state := getattr(error, "sqlstate", None):
        return _POSTGRESQL.get(state) or _POSTGRESQL.get(state[:2])
    if hasattr(error, "sqlstate") and isinstance(error, db.connection.Database.OperationalError):  # type: ignore[attr-defined]
        # No answer came from the server: the connection failed, or every pooled one stayed in use.
        return BUSY if type(error).__name__ == "PoolTimeout" else DOWN
    return None


def advice_for(outage: Outage) -> str:
    # A connection can be lost between a commit and its confirmation, so "nothing was stored" might be untrue.
    return f"{outage.message} The request was not completed; send it again later."

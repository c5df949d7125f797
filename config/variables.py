"""Reads environment variables. An empty one counts as unset, and one that cannot be used stops the process."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import environ
lazy from psycopg import ProgrammingError
lazy from psycopg.conninfo import conninfo_to_dict

_ESCAPING = "Percent-encode the user and the password."
_SMTP_OPTIONS = {
    "host": "HOST",
    "port": "PORT",
    "username": "HOST_USER",
    "password": "HOST_PASSWORD",
    "use_tls": "USE_TLS",
    "use_ssl": "USE_SSL",
}


class Variables(environ.Env):
    """No message quotes a value, which may hold a password."""

    def get_value(self, var: str, cast: Any = None, default: Any = "", parse_default: bool = False) -> Any:
        # The library takes a value that begins with $, as a secret may, for the name of another variable.
        text = os.environ.get(var, "").strip()
        return self.parse_value(text, cast) if text else default

    def choice(self, var: str, default: str, *others: str) -> str:
        with _expecting(var, f"one of: {', '.join([default, *others])}."):
            _require((value := self.str(var, default).lower()) in (default, *others))
        return value

    def int(self, var: str, default: Any, *, least: Any = 0) -> Any:
        with _expecting(var, f"a whole number, {least} or more."):
            _require((value := super().int(var, default)) >= least)
        return value

    def float(self, var: str, default: Any) -> Any:
        with _expecting(var, "a number above 0."):
            # The library's own parser drops what it does not know, and reads "5m" as 5.
            _require(0 < (value := float(self.str(var, "") or default)) < math.inf)
        return value

    def db_url(self, var: str) -> Any:
        with _expecting(var, f"a PostgreSQL URL, such as postgres://user:password@host:5432/turnlight. {_ESCAPING}"):
            url = urlsplit(self.str(var, ""))
            _require(url.scheme in ("postgres", "postgresql") and url.path.strip("/") and "@" not in url.path)
            found = super().db_url(var)
        with _expecting(var, "a URL whose query has only libpq's parameters.", ProgrammingError):
            conninfo_to_dict(f"postgres://?{url.query}")
        return found

    def smtp_options(self, var: str) -> dict[str, Any]:
        with _expecting(var, f"an smtp, smtp+tls or smtp+ssl URL, such as smtp+tls://user:password@host. {_ESCAPING}"):
            url = urlsplit(self.str(var, ""))
            _require(url.scheme in ("smtp", "smtp+tls", "smtp+ssl") and url.hostname and not url.path.strip("/"))
            found = self.email_url(var)
        return {option: found.get(f"EMAIL_{setting}") for option, setting in _SMTP_OPTIONS.items()}


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


@contextmanager
def _expecting(variable: str, what: str, failure: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except failure:
        raise SystemExit(f"{variable} must be {what}") from None

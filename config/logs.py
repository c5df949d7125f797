"""Log lines, as text or JSON, that hold no secret and nothing of a conversation.

A request is named by its route, since its path may hold a one-time link or a session's id. An exception is given by
its type and frames, since its message may quote whatever it failed on.
"""

import json
import logging
import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import MiddlewareNotUsed
from django.http import HttpRequest, HttpResponse

requests = logging.getLogger("apps.requests")

View = Callable[[HttpRequest], HttpResponse]

OUTAGE_REPEAT_SECONDS = 10
_CODES = ("sqlite_errorname", "sqlstate", "errno")


class QuietOutages(logging.Filter):
    """Every thread meets an outage many times a second, and the log may be on the very disk that is full."""

    def __init__(self) -> None:
        super().__init__()
        self._logged_at: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and (outage := _outage(record.exc_info[1]))):
            return True
        if abs(record.created - self._logged_at.get(outage["outage"], 0)) < OUTAGE_REPEAT_SECONDS:
            return False
        self._logged_at[outage["outage"]] = record.created
        return True


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_fields(record), default=str)


class TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record)
        start = "{} {} {}: {}".format(*map(fields.pop, ("time", "level", "logger", "message")))
        del fields["process"]
        frames = fields.pop("traceback", None)
        line = " ".join([start, *(f"{name}={json.dumps(value, default=str)}" for name, value in fields.items())])
        return f"{line}\n{frames}" if frames else line


def log_requests(respond: View) -> View:
    """Middleware."""
    if not requests.isEnabledFor(logging.INFO):
        raise MiddlewareNotUsed

    def logged(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = respond(request)
        took = round((time.perf_counter() - started) * 1000, 1)
        requests.info("Answered", extra={"request": request, "status_code": response.status_code, "ms": took})
        return response

    return logged


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
        "level": record.levelname,
        "logger": record.name,
        "process": record.process,
        "message": record.getMessage(),
    }
    if isinstance(request := getattr(record, "request", None), HttpRequest):
        fields["method"] = request.method
        fields["route"] = f"/{request.resolver_match.route}" if request.resolver_match else None
        fields["status"] = getattr(record, "status_code", None)
        if len(request.path) > 1:
            # Django escapes the path before it logs it.
            logged_path = request.path.encode("unicode_escape").decode()
            fields["message"] = fields["message"].replace(logged_path, fields["route"] or "an unknown route")
        if hasattr(record, "ms"):
            fields["ms"] = record.ms
    if record.exc_info and (error := record.exc_info[1]):
        fields |= _describe(error)
    return fields


def _outage(error: BaseException | None) -> dict[str, str] | None:
    # Logging is set up before the models can be imported.
    from apps.core.outages import KEYLESS, outage_of

    if not (outage := outage_of(error)):
        return None
    return {"outage": outage.code, "cause": str(error) if outage == KEYLESS else outage.message}


def _describe(error: BaseException) -> dict[str, Any]:
    if outage := _outage(error):
        return {"error": _type_of(error), **outage}
    parts: list[str] = []
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link and link not in seen:
        seen.append(link)
        parts.append(f"{''.join(traceback.format_tb(link.__traceback__))}{_type_of(link)}")
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return {"error": _type_of(error), "traceback": "\nwhich led to\n".join(reversed(parts))}


def _type_of(error: BaseException) -> str:
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    places = [getattr(one, code, None) for one in (error, error.__cause__) for code in _CODES]
    return f"{name} ({code})" if (code := next(filter(None, places), None)) else name
